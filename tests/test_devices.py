"""The same results from one device, from several, and from several hosts."""

import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest

from tests.studies import untimed_answers
from tests.tiny_models import write_dinov2

# Each kind of shared work once, on sizes that no number of devices divides. It prints where the work went.
WORK = """
import functools, shutil, sys
from pathlib import Path
import jax
import numpy as np
from hke_jax.cli.runtime import join_hosts

model, out, *place = sys.argv[1:]
if place:
    join_hosts(place[0], 2, int(place[1]))

from hke_jax import Config, candidate_entropies, devices, select_decorrelated
from hke_jax.screens.answers import Answers
from hke_jax.data.inputs import Inputs
from hke_jax.data import mapped
from hke_jax.data.cache import Cache
from hke_jax.data.items import load_items
from hke_jax.encoders import dinov2
from hke_jax.encoders.backbones import Backbone
from hke_jax.encoders.encoding import Encoding
from hke_jax.encoders.pretrained import batched
from hke_jax.models.sampling import draw_triplets
from hke_jax.models.metric.encoder import Encoder
from hke_jax.models.metric.fit import Recipe, fit
from hke_jax.adapting import classifier
from hke_jax.study.learning import outsiders

rng, key, mesh = np.random.default_rng(0), jax.random.key(0), devices.mesh()
features = dinov2.encode(model, rng.integers(256, size=(7, 224, 224, 3), dtype=np.uint8))

# Only the first host finds a mapped copy, and both must then encode together.
mapped.LEAST_BYTES, shares, folder = 0, [], Path(out).with_suffix("")

def doubled(variables, rows):
    hidden = rows[:, None] @ variables["params"]
    jax.debug.inspect_array_sharding(hidden, callback=lambda found: shares.append(found.shard_shape((12, 2))))
    return jax.nn.relu(hidden).sum(axis=1)

def encoded(encode, cache):
    texts = load_items(list(map(str, range(30))))
    backbone = Backbone("test", lambda items, item: float(items.text(item)), encode, 12)
    wanted, caches, stem = np.ones(30, bool), [Cache(folder / cache)], folder / "features"
    return Encoding(backbone, texts, texts.digests(), wanted, caches, print, stem).result()[1]

run = functools.partial(batched(doubled, np.ones((1, 2), np.float32)), 12)
encoded(lambda batch: run(np.float32(batch)), "first")
if jax.process_index():
    shutil.rmtree(folder)
again = encoded(lambda batch: run(np.float32(batch)), "second")

config = Config(encoder="cnn", steps=3, dimension=4, dropout=0.2)
inputs = Inputs(23, images=rng.integers(256, size=(23, 16, 16, 3), dtype=np.uint8))
encoder, triplets = Encoder.build(config, inputs), draw_triplets(rng, np.arange(23), 101)
values = encoder.values(inputs)
before = encoder.init(key, values)
after = fit(key, encoder.module, before, values, Answers.of(triplets), np.ones(101), Recipe.of(config))

classes, likeliest, outsiders._BATCH = np.arange(50) % 3, classifier.likeliest, 12
clouds = np.float32(9 * np.eye(3)[classes] + rng.normal(size=(50, 3)))

def watched(params, rows):
    jax.debug.inspect_array_sharding(rows, callback=lambda found: shares.append(found.shard_shape((12, 3))))
    return likeliest(params, rows)

classifier.likeliest, shares[1:] = watched, []
fitted = classifier.Classifier.of_centres(clouds[:20], classes[:20], np.ones(20))
labels = outsiders.guesses(fitted, Inputs(50, clouds), np.arange(50)).leaf

points = rng.normal(size=(23, 4))
score = jax.jit(lambda: candidate_entropies(points, triplets, mesh=mesh))
select = jax.jit(lambda: select_decorrelated(points, np.eye(4), triplets, 9, mesh=mesh))
np.savez(
    out,
    features=features,
    encoded=again,
    labels=labels,
    shares=[shares[0][0], shares[1][0]],
    learned=encoder.embed(after, values) - encoder.embed(before, values),
    entropies=score(),
    batch=select(),
    devices=len(score().sharding.device_set),
)
"""


def start(arguments, devices=1, cache=None):
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    # These processes compile many small functions, and mostly the same ones.
    environment["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    # The hosts must reach each other directly.
    environment = {name: value for name, value in environment.items() if not name.lower().endswith("_proxy")}
    environment |= {"HKE_CACHE_DIR": str(cache)} if cache else {}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.Popen(
        command, env=environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )


def finish(*processes):
    try:
        outputs = [process.communicate(timeout=400)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert not any(process.returncode for process in processes), "\n".join(outputs)
    return outputs


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_dinov2(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def on_one_device(model, tmp_path_factory):
    out = tmp_path_factory.mktemp("one") / "out.npz"
    finish(start(["-c", WORK, model, out]))
    return np.load(out)


def assert_same(results, expected):
    for name in ("features", "learned", "entropies"):
        np.testing.assert_allclose(results[name], expected[name], atol=1e-3 * np.ptp(expected[name]))
    assert results["encoded"].tolist() == list(range(0, 60, 2))
    assert results["labels"].tolist() == [item % 3 for item in range(50)]
    assert (results["shares"] * results["devices"]).tolist() == [12, 12]
    assert set(results["batch"]) == set(expected["batch"])


@pytest.mark.oldest
def test_three_devices_match_one(model, on_one_device, tmp_path):
    finish(start(["-c", WORK, model, tmp_path / "out.npz"], devices=3))
    assert_same(results := np.load(tmp_path / "out.npz"), on_one_device)
    assert results["devices"] == 3


def test_two_hosts_match_one_device(model, on_one_device, tmp_path):
    address = free_address()
    finish(*(start(["-c", WORK, model, tmp_path / f"{host}.npz", address, host]) for host in (0, 1)))
    for host in (0, 1):
        assert_same(results := np.load(tmp_path / f"{host}.npz"), on_one_device)
        assert results["devices"] == 2


def test_a_run_resumes_on_two_hosts_and_ends_as_on_one(model, tmp_path):
    images = np.random.default_rng(0).integers(256, size=(13, 4, 4, 3), dtype=np.uint8)
    np.savez(tmp_path / "items.npz", images=images, labels=np.arange(13) % 3)
    settings = {"strategy": "decorrelated", "selection": "uncertainty", "steps": 3, "candidates": 100}
    (tmp_path / "config.json").write_text(json.dumps(settings | {"backbone": model, "round_size": 4}))
    run = [
        "-m",
        "hke_jax",
        "run",
        f"--items={tmp_path / 'items.npz'}",
        f"--config={tmp_path / 'config.json'}",
    ]
    one, two = (f"--workdir={tmp_path / name}" for name in ("one", "two"))
    finish(start([*run, one, "--budget=28"]), start([*run, two, "--budget=20"]))

    # Only the first host has the features in its cache.
    run += [two, "--budget=28", f"--coordinator={free_address()}", "--hosts=2"]
    first, second = finish(
        *(start([*run, f"--host_index={host}"], cache=tmp_path / f"{host}") for host in (0, 1))
    )
    assert "on 2 hosts" in first and "The first host has the results" in second
    assert untimed_answers(tmp_path / "two") == untimed_answers(tmp_path / "one")
    np.testing.assert_allclose(
        *(np.load(tmp_path / name / "embeddings.npy") for name in ("one", "two")), atol=1e-2
    )


HOST = """
import os, sys
from hke_jax import devices
from hke_jax.cli import main, runtime

runtime.JOINING_SECONDS = int(sys.argv.pop(1))
if sys.argv.pop(1) == "dies":
    runtime.start_jax = lambda: (devices.from_first_host(b""), os._exit(0))
main.main()
"""


def host(index, address, workdir, patience=300, fate="lives"):
    flags = [f"--coordinator={address}", "--hosts=2", f"--host_index={index}", f"--workdir={workdir}"]
    return start(["-c", HOST, patience, fate, "run", "--config.strategy=random", *flags])


def assert_one_sentence(process, words):
    try:
        output = process.communicate(timeout=200)[0]
    finally:
        process.kill()
    assert process.returncode == 2 and "Traceback" not in output, output
    assert output.splitlines()[-1].startswith(f"hke: {words}")


@pytest.mark.parametrize("index", [0, 1])
def test_a_host_that_never_comes_is_one_sentence(tmp_path, index):
    assert_one_sentence(host(index, free_address(), tmp_path, patience=1), "Not every host has joined")


def test_a_host_that_stops_is_one_sentence(tmp_path):
    address = free_address()
    with host(1, address, tmp_path, fate="dies"):
        assert_one_sentence(host(0, address, tmp_path), "Another host has stopped")
