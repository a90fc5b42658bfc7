"""How a command sets JAX up."""

import os
import subprocess
import sys
from pathlib import Path

import jax
import pytest

from hke_jax.cli import compiled, main, runtime

BESIDE_A_SERVER = """
import os, pathlib, jax
from jax.extend.backend import register_backend_factory
from hke_jax.cli.runtime import start_jax

def taken():
    raise RuntimeError("It is already in use.")

register_backend_factory("taken", taken, priority=500, fail_quietly=False)
start_jax()
double = lambda: jax.jit(lambda x: 2 * x)(1).item()
double()
[entry] = pathlib.Path(os.environ["HKE_CACHE_DIR"], "compiled").glob("*lambda*")
entry.write_bytes(entry.read_bytes()[:9])
jax.clear_caches()
print(double(), entry.stat().st_size > 9)
"""


@pytest.mark.oldest
def test_neither_a_taken_accelerator_nor_a_damaged_compilation_is_in_the_way(tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("JAX", "XLA"))}
    command, environment["HKE_CACHE_DIR"] = [sys.executable, "-c", BESIDE_A_SERVER], str(tmp_path)
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.stdout == "Running on CPU.\n2 True\n", done.stderr
    assert "already in use" in done.stderr and "compilation cache" not in done.stderr


@pytest.mark.parametrize(("command", "platforms"), [("export", "cpu"), ("search", "cpu"), ("ask", None)])
def test_no_command_takes_more_of_an_accelerator_than_it_needs(monkeypatch, command, platforms):
    monkeypatch.setattr(os, "environ", {})
    main._dispatch([command, "--help"], owns_process=True)
    assert os.environ.get("JAX_PLATFORMS") == platforms
    assert os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"


@pytest.mark.parametrize(
    ("system", "advice"), [("linux", f"jax[cuda12]=={jax.__version__}"), ("win32", "WSL2")]
)
def test_the_advice_on_a_gpu_replaces_no_jax(monkeypatch, capsys, system, advice):
    devices = jax.devices("cpu")
    monkeypatch.setattr(runtime, "keep_compiled", str)
    monkeypatch.setattr(runtime, "user_cache_folder", Path)
    monkeypatch.setattr(runtime, "_devices", lambda: devices)
    monkeypatch.setattr(runtime, "_named_platforms", str)
    monkeypatch.setattr("shutil.which", str)
    monkeypatch.setattr("sys.platform", system)
    runtime.start_jax()
    assert advice in capsys.readouterr().out


def test_the_compilations_that_were_used_longest_ago_make_room(tmp_path, monkeypatch):
    monkeypatch.setattr(compiled, "MOST_BYTES", 25)
    for name, used, written in (("read lately", 400, 100), ("old", 200, 200), ("new", 300, 300)):
        (tmp_path / name).write_bytes(bytes(10))
        os.utime(tmp_path / name, (used, written))
    compiled._trim(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"read lately", "new"}
