"""Elicit a tree from a virtual participant. With no flags, it runs the `digits` config."""

from collections.abc import Sequence
from pathlib import Path

from absl import flags

from hke_jax.cli.settings import chosen_config, define_config_flags, overrides
from hke_jax.errors import InputError


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("workdir", None, "The study's folder; by default runs/CONFIG.", flag_values=values)
    define_config_flags(values, shortcuts=("items", "labels", "features", "participant", "budget", "noise"))


def main(values: flags.FlagValues, arguments: Sequence[str]) -> None:
    fallback = "default" if "items" in overrides(values) else "digits"
    config = chosen_config(values, fallback)
    if not config.items:
        raise InputError(f"The config '{values.config}' names no items; give --items.")
    workdir = Path(values.workdir or f"runs/{Path(values.config or fallback).stem}").expanduser()

    from hke_jax.cli.runtime import start_jax
    from hke_jax.experiments.run import run_experiment

    start_jax()
    print(run_experiment(workdir, config, values.seed))
