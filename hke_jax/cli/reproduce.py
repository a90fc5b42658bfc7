"""Make an experiment's tables and figures again, as in `hke reproduce few_answers`. It resumes."""

import importlib
from collections.abc import Sequence
from pathlib import Path

from absl import flags

from hke_jax.errors import InputError

TAKES_ARGUMENTS = True

# Each one's default number of seeds or folds.
_EXPERIMENTS = {
    "yin": 3,
    "kumari": 5,
    "human": 5,
    "few_answers": 5,
    "many_concepts": 3,
    "labelling": 3,
    "adapting": 3,
    "team": 3,
    "pairing": 3,
}


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("workdir", None, "Where results go; by default runs/EXPERIMENT.", flag_values=values)
    flags.DEFINE_string(
        "data",
        None,
        "A folder of data sets. Without it, yin, kumari and few_answers download theirs.",
        flag_values=values,
    )
    flags.DEFINE_list(
        "only", None, "The parts or strategies to run, with commas between.", flag_values=values
    )
    flags.DEFINE_integer(
        "seeds",
        None,
        "The number of seeds or folds: 5 for kumari, human and few_answers, else 3.",
        lower_bound=1,
        flag_values=values,
    )
    flags.DEFINE_boolean("quick", False, "A small form that only checks that all runs.", flag_values=values)


def main(values: flags.FlagValues, arguments: Sequence[str]) -> None:
    if len(arguments) != 1 or arguments[0] not in _EXPERIMENTS:
        raise InputError(f"Name one experiment to reproduce: {', '.join(_EXPERIMENTS)}.")
    data = Path(values.data).expanduser() if values.data else None
    if data is not None and not data.is_dir():
        raise InputError(f"There is no folder {data}; check --data, or leave it out.")
    workdir = Path(values.workdir or f"runs/{arguments[0]}").expanduser()
    # Quick results must never pass for real ones.
    workdir = workdir / "quick" if values.quick else workdir

    from hke_jax.cli.runtime import start_jax

    start_jax()
    experiment = importlib.import_module(f"hke_jax.experiments.{arguments[0]}")
    seeds = values.seeds or _EXPERIMENTS[arguments[0]]
    print(experiment.reproduce(workdir, data, values.only or (), seeds, values.quick))
    print(f"\nTables and figures are in {workdir}")
