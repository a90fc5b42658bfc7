"""The flags that choose a config and override its settings."""

import dataclasses
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from absl import flags

from hke_jax.config import Config, load_config
from hke_jax.data.columns import ITEM_ROLES, named_titles
from hke_jax.errors import InputError
from hke_jax.user_code import names_code

if TYPE_CHECKING:
    from hke_jax.study.study import Study

_DEFINERS: dict[type, Any] = {
    bool: flags.DEFINE_boolean,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    str: flags.DEFINE_string,
}


def define_config_flags(values: flags.FlagValues, shortcuts: Sequence[str] = ()) -> None:
    """`--config`, `--seed` and `--config.NAME` for every setting; `--NAME` too for the shortcuts."""
    flags.DEFINE_string(
        "config", None, "A shipped config's name, or a .py or .json file.", flag_values=values
    )
    flags.DEFINE_integer("seed", 0, "Fixes every random choice.", 0, 2**32 - 1, flag_values=values)
    for field in dataclasses.fields(Config):
        define, doc = _DEFINERS[type(field.default)], field.metadata["doc"]
        if "choices" in field.metadata:
            doc += f" One of: {', '.join(field.metadata['choices'])}."
        define(f"config.{field.name}", None, doc, flag_values=values)
        if field.name in shortcuts:
            define(field.name, None, doc, flag_values=values)


def overrides(values: flags.FlagValues) -> dict[str, Any]:
    """The settings that were given on the command line."""
    return {
        field.name: values[name].value
        for field in dataclasses.fields(Config)
        for name in (f"config.{field.name}", field.name)
        if name in values and values[name].present
    }


def chosen_config(values: flags.FlagValues, fallback: str = "default") -> Config:
    return load_config(values.config or fallback).replace(**overrides(values))


def given_functions(values: flags.FlagValues) -> list[str]:
    """The user's own backbones that this command line, or the config on it, names."""
    return (
        chosen_config(values) if "config" in values else Config().replace(**overrides(values))
    ).functions()


def given_code(values: flags.FlagValues) -> str | None:
    """The user's own strategy, if this command line or the config on it names one."""
    strategy = chosen_config(values).strategy if "config" in values else values["config.strategy"].value
    return strategy if strategy and names_code(strategy) else None


def check_unchanged(study: "Study", values: flags.FlagValues, changeable: Collection[str] = ()) -> None:
    """Refuses a setting on the command line that differs from the study's."""
    stored = dataclasses.asdict(study.config) | {"seed": study.seed}
    given = dataclasses.asdict(chosen_config(values).resuming(study.config))
    given = given if values.config else {name: given[name] for name in overrides(values)}
    if given_code(values):  # `open_study` has compared it.
        del given["strategy"]
    # Only the items' columns belong to the study. Each file of answers or labels may have its own.
    item_titles = named_titles(given.get("columns", ""), ITEM_ROLES)
    if item_titles.items() <= named_titles(study.config.columns).items():
        given.pop("columns", None)
    for name, value in (given | ({"seed": values.seed} if values["seed"].present else {})).items():
        if name not in changeable and value != stored[name]:
            raise InputError(
                f"The study in {study.workdir} was started with {name}={stored[name]!r}, not {value!r};"
                " leave that setting out, or choose another --workdir."
            )
