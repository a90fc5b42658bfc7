"""Elicit a tree from a virtual participant. With no flags, it runs the `digits` config.

With --participant=chat a language model answers instead, and with my_module:my_function a program of yours,
in a new study or in any that exists."""

import contextlib
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from absl import flags

from hke_jax.cli.known import define_known_flags, read_known_flags, state_known
from hke_jax.cli.opening import open_or_start
from hke_jax.cli.programs import chosen_program, define_program_flags, names_program
from hke_jax.cli.settings import chosen_config, define_config_flags, overrides
from hke_jax.config import Config
from hke_jax.errors import InputError
from hke_jax.user_code import names_code

_SHORTCUTS = (
    "items",
    "labels",
    "features",
    "participant",
    "budget",
    "minutes",
    "noise",
    "misread",
    "overlook",
)
# These may differ from one run of a program to the next.
_CHANGEABLE = ("items", "labels", "participant", "budget", "minutes")


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("workdir", None, "The study's folder; by default runs/CONFIG.", flag_values=values)
    registry: dict[str, Any] = {"flag_values": values}
    flags.DEFINE_string(
        "coordinator",
        None,
        "To span hosts: the first one's HOST:PORT, or auto on a TPU pod, Slurm or MPI.",
        **registry,
    )
    flags.DEFINE_integer(
        "hosts", None, "The number of hosts that run this command.", lower_bound=1, **registry
    )
    flags.DEFINE_integer("host_index", None, "This host's number, from 0.", lower_bound=0, **registry)
    define_program_flags(values)
    define_known_flags(values)
    define_config_flags(values, (*_SHORTCUTS, "columns"))


def _with_length(config: Config, given: Mapping[str, Any]) -> Config:
    """A flag for either length overrides the config's other one."""
    if given.get("minutes") and "budget" in given:
        raise InputError("--budget counts forced triplets, and --minutes screens; give one of them.")
    if given.get("minutes") == 0 and "budget" not in given:
        raise InputError("The setting 'minutes' must be more than 0; for forced triplets, give --budget.")
    return config.replace(minutes=0) if "budget" in given else config


def _check_code_is_named(workdir: Path, config: Config) -> None:
    from hke_jax.storage.database import FILE_NAME, Database

    if not (workdir / FILE_NAME).is_file():
        return
    with contextlib.closing(Database.open(workdir)) as database:
        stored = database.setting("config")
    for name, flag in (("strategy", "config.strategy"), ("participant", "participant")):
        if names_code(stored[name]) and not names_program(getattr(config, name)):
            raise InputError(
                f"The study in {workdir} has its own {name}, and a study's folder never makes code run. If"
                f" you trust it, give --{flag}={stored[name]!r} again; or choose another --workdir."
            )


def main(values: flags.FlagValues, arguments: Sequence[str]) -> None:
    is_program = names_program(chosen_config(values).participant)
    fallback = "default" if is_program or "items" in overrides(values) else "digits"
    config = _with_length(chosen_config(values, fallback), overrides(values))
    workdir = Path(values.workdir or f"runs/{Path(values.config or fallback).stem}").expanduser()
    _check_code_is_named(workdir, config)
    (_run_program if is_program else _simulate)(values, workdir, config)


def _simulate(values: flags.FlagValues, workdir: Path, config: Config) -> None:
    if not config.items:
        raise InputError(f"The config '{values.config}' names no items; give --items.")
    chosen_program(values, config.participant)  # Refuses a program's flags.

    from hke_jax.cli.runtime import among_hosts, start_jax
    from hke_jax.experiments.run import run_experiment

    with among_hosts(values.coordinator, values.hosts, values.host_index):
        start_jax()
        print(run_experiment(workdir, config, values.seed, functools.partial(read_known_flags, values)))


def _run_program(values: flags.FlagValues, workdir: Path, config: Config) -> None:
    unused = [
        name
        for name in ("noise", "misread", "overlook", "manner")
        if getattr(config, name) != getattr(Config, name)
    ]
    unused += [name for name in ("coordinator", "hosts", "host_index") if values[name].present]
    if unused:
        raise InputError(f"'{unused[0]}' is for a virtual participant, and not for a program; leave it out.")
    if config.labels and not config.items:
        raise InputError("--labels belong to items; give --items too, or leave them out.")

    from hke_jax.cli.runtime import start_jax
    from hke_jax.experiments.program_run import class_tree, run_program
    from hke_jax.experiments.simulation import configured_items

    program = chosen_program(values, config.participant)
    assert program is not None
    labelled = configured_items(config, values.seed) if config.items else None
    start_jax()
    study, known = open_or_start(values, workdir, _CHANGEABLE)
    with study:
        state_known(study, known)
        print(run_program(study, program, config, class_tree(study, labelled)))
