"""Programs written against commit a958989 keep working. The JSON file was written by that commit."""

import dataclasses
import functools
import importlib
import inspect
import json
from pathlib import Path

import pytest
from absl import flags

import hke_jax

RELEASED = json.loads(Path(__file__).with_name("released_interface.json").read_bytes())


def written(parameter):
    """`*` marks a keyword-only parameter, and `...` a default that is a function."""
    stars = {parameter.KEYWORD_ONLY: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")
    if parameter.default is parameter.empty:
        return stars + parameter.name
    return f"{stars}{parameter.name}={'...' if callable(parameter.default) else repr(parameter.default)}"


def test_every_name_and_setting_stands():
    assert set(RELEASED["names"]) <= set(hke_jax.__all__)
    assert RELEASED["settings"].items() <= dataclasses.asdict(hke_jax.Config()).items()


@pytest.mark.parametrize(("name", "released"), RELEASED["signatures"].items())
def test_a_signature_only_gains_optional_parameters_at_its_end(name, released):
    function = functools.reduce(getattr, name.split("."), hke_jax)
    now = list(map(written, inspect.signature(function).parameters.values()))
    assert now[: len(released)] == released
    assert all("=" in parameter for parameter in now[len(released) :])


@pytest.mark.parametrize(("command", "released"), RELEASED["flags"].items())
def test_every_flag_stands(command, released):
    importlib.import_module(f"hke_jax.cli.{command}").define_flags(values := flags.FlagValues())
    assert set(released) <= set(values)
