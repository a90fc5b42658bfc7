import json
import shutil
from pathlib import Path

import jax
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hke_jax import InputError, Study, export_model, load_model
from hke_jax.cli.main import main
from tests import tiny_models
from tests.adapting.samples import NAMES, NEAREST_CENTRE, labelled_study, share_right

FIXTURE = Path(__file__).with_name("model_1")
CLASSES = np.arange(80) % 2


def clouds(seed=0):
    return (np.eye(6)[CLASSES] + np.random.default_rng(seed).normal(0, 0.12, (80, 6))).astype(np.float32)


def texts(seed):
    rng = np.random.default_rng(seed)
    return [" ".join([*rng.choice(["a", "red", "blue"], 4), *[("cat", "dog")[each]] * 3]) for each in CLASSES]


def pictures(seed):
    noise = np.random.default_rng(seed).integers(0, 100, (80, 8, 8, 3))
    return (noise + 150 * np.eye(3)[CLASSES, None, None]).astype(np.uint8)


@pytest.mark.oldest
@pytest.mark.usefixtures("always_kept")
@pytest.mark.parametrize(
    ("sample", "setting", "write", "adapts"),
    [
        (clouds, None, None, False),
        (pictures, "backbone", lambda folder: "pixels", True),
        (texts, "text_backbone", tiny_models.write_bert, True),
        (pictures, "backbone", tiny_models.write_dinov2, True),
    ],
    ids=["features", "pixels", "texts", "pictures"],
)
def test_it_predicts_as_its_study_did_with_nothing_else_left(tmp_path, sample, setting, write, adapts):
    (source := tmp_path / "source").mkdir()
    config, new = {setting: write(source)} if setting else {}, sample(1)
    with labelled_study(source / "study", sample(0), CLASSES, 60, config) as study:
        assert not adapts or study.adapt()
        placed, names = study.place(new), study.node_names()
        export_model(study, source / "model")
    shutil.move(source / "model", tmp_path / "elsewhere")
    shutil.rmtree(source)

    model = load_model(tmp_path / "elsewhere")
    labels, probabilities = model.predict(new)
    assert (
        labels == [(names[node],) if node else () for node in placed.node]
        and share_right(labels, CLASSES) > 0.8
    )
    assert_allclose(probabilities, placed.confidence, atol=1e-5)
    inputs = model.inputs(new[:4])
    assert_allclose(jax.jit(model.apply)(model.params, inputs), model.embed(new[:4]), atol=2e-3)
    assert str(source) not in (tmp_path / "elsewhere" / "model.json").read_text()
    with pytest.raises(InputError, match=r"give \w+ items|takes \d+ features"):
        model.predict(np.ones((2, 5)))


@pytest.mark.usefixtures("always_kept")
def test_it_trains_further_under_the_callers_grad_and_saves_that(tmp_path):
    config = {"text_backbone": tiny_models.write_bert(tmp_path)}
    export_model(labelled_study(tmp_path / "study", texts(0), CLASSES, 60, config), tmp_path / "model")
    model = load_model(tmp_path / "model")
    inputs, wanted = model.inputs([*texts(1)[:7], "cat " * 50]), model.labels.index(("odd",))

    @jax.jit
    @jax.value_and_grad
    def loss(params):
        return -model.log_probabilities(params, inputs)[:, wanted].mean()

    before, gradients = loss(model.params)
    assert np.abs(gradients["encoder"]["attention0"]["query"]["kernel"]).max() > 0
    params = optax.apply_updates(model.params, jax.tree.map(lambda each: -1e-3 * np.sign(each), gradients))
    assert loss(params)[0] < before
    model.with_params(params).save(tmp_path / "model")
    jax.tree.map(assert_array_equal, load_model(tmp_path / "model").params, params)
    with pytest.raises(InputError, match="structure or shape"):
        model.with_params(params["classifier"])


def test_the_command_writes_no_items_answers_or_people(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("hke_jax.study.study.make_strategy", lambda config, encoder: NEAREST_CENTRE)
    monkeypatch.setattr("hke_jax.cli.runtime.start_jax", lambda: None)
    with Study.create(tmp_path, [f"secret {item}" for item in range(80)], features=clouds()) as study:
        study.set_labels({item: [NAMES[CLASSES[item]]] for item in range(60)}, author="somebody")
    main(["export", f"--workdir={tmp_path}", "--model"])
    assert "knows 2 labels" in capsys.readouterr().out
    content = b"".join(path.read_bytes() for path in (tmp_path / "model").iterdir())
    assert b"secret" not in content and b"somebody" not in content
    assert share_right(load_model(tmp_path / "model").predict(clouds(1))[0], CLASSES) > 0.95


def test_a_folder_of_format_1_labels_as_it_did_and_strangers_fit_nothing():
    model = load_model(FIXTURE)
    labels, probabilities = model.predict(np.eye(6)[[0, 1, 4]])
    assert labels == [("even",), ("odd",), ()] and probabilities[:2].min() > 0.9


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("model.json", lambda data: data[:30], "damaged"),
        ("model.json", lambda data: json.dumps({"format": 2}).encode(), "later release"),
        ("model.json", lambda data: json.dumps(json.loads(data) | {"nodes": [0]}).encode(), "damaged"),
        ("params.safetensors", lambda data: data[:-9], "damaged"),
        ("params.safetensors", lambda data: data.replace(b"/centres", b"/centers"), "damaged"),
    ],
)
def test_a_damaged_or_later_folder_is_refused(tmp_path, name, damage, message):
    with pytest.raises(InputError, match="no exported model"):
        load_model(tmp_path)
    shutil.copytree(FIXTURE, tmp_path, dirs_exist_ok=True)
    (tmp_path / name).write_bytes(damage((FIXTURE / name).read_bytes()))
    with pytest.raises(InputError, match=message):
        load_model(tmp_path)


def test_a_strategy_that_places_items_itself_is_refused(tmp_path):
    study = Study.create(tmp_path, clouds(), strategy=NEAREST_CENTRE._replace(place=lambda *arguments: None))
    with pytest.raises(InputError, match="no `place` of its own"):
        export_model(study, tmp_path / "model")
