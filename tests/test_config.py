import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest

from hke_jax import Config, InputError, load_config
from hke_jax.config import shipped_files


@pytest.mark.parametrize("name", shipped_files("", ".py"))
def test_a_shipped_config_loads_and_survives_json(name):
    config = load_config(name)
    assert load_config(json.loads(json.dumps(dataclasses.asdict(config)))) == config
    assert config.participant in ("", *shipped_files("participants", ".json"))


@pytest.mark.parametrize(
    ("name", "schedule"),
    [
        ("paper_cifar10", (1000, 600, 4000, 0.4)),
        ("paper_cifar10_resnet", (1000, 600, 4000, 0.4)),
        ("paper_shapes", (300, 300, 1800, 0.2)),
        ("paper_fashion_mnist", (600, 600, 1800, 0.4)),
    ],
)
def test_the_papers_configs_have_the_papers_schedule(name, schedule):
    config = load_config(name)
    assert (config.first_round, config.round_size, config.budget, config.margin) == schedule
    assert (config.strategy, config.round_growth) == ("paper", 0)


@pytest.mark.parametrize("name", [field.name for field in dataclasses.fields(Config)])
@pytest.mark.parametrize("value", [None, float("nan")])
def test_every_setting_refuses_what_is_no_value(name, value):
    with pytest.raises(InputError, match=f"'{name}' must be"):
        Config(**{name: value})


@pytest.mark.parametrize(
    ("name", "value", "remedy"),
    [
        ("budget", 0, "at least 1"),
        ("batch_size", 0, "at least 1"),
        ("dimension", 0, "at least 1"),
        ("steps", 2.5, "a whole number"),
        ("noise", 10, "at most 1"),
        ("margin", "0.2", "a number"),
        ("squared", "false", "true or false"),
        ("loss", "hinge", "one of dual_triplet"),
        ("margn", 0.2, "did you mean 'margin'"),
    ],
)
def test_a_bad_setting_is_named_with_its_remedy(name, value, remedy):
    with pytest.raises(InputError, match=f"'{name}'.*{remedy}"):
        load_config({name: value})


def test_values_become_plain_python():
    config = Config(budget=np.int64(5), margin=1, items=Path("birds"))
    assert json.dumps([config.budget, config.margin, config.items]) == '[5, 1.0, "birds"]'


@pytest.mark.parametrize(
    ("name", "text"),
    [("own.JSON", '\ufeff{"budget": 7}'), ("own.py", "def get_config(): return {'budget': 7}")],
)
def test_a_file_changes_only_what_it_names(tmp_path, name, text):
    (tmp_path / name).write_text(text, "utf-8")
    assert load_config(tmp_path / name) == Config(budget=7)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("own.json", "[1]", "a JSON object"),
        ("own.json", '{"budget": 0}', "'budget'"),
        ("own.py", "budget = 7", "get_config"),
        ("own.py", "1 / 0", "ZeroDivisionError"),
        ("absent.py", None, "no config .* paper_cifar10"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, name, text, cause):
    if text:
        (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=cause):
        load_config(tmp_path / name)
