"""Race strategies on the same collections, participants and seeds, and draw accuracy by minutes. It resumes.

A flag that takes several values takes them with commas between, or is given several times."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from absl import flags

from hke_jax.cli.programs import define_call_flags
from hke_jax.cli.settings import define_config_flags, overrides
from hke_jax.config import Config, load_config
from hke_jax.errors import InputError

_MINUTES = 15
_LISTS = {
    "strategies": "Strategies' names, your own as my_module:my_function, or configs.",
    "items": "The collections; by default the digits.",
    "features": "A .npy file for each collection; leave a place empty for one that has none.",
    "labels": "A file of classes for each collection; leave a place empty for one that has its own.",
    "participants": "Trees of classes, or programs as my_module:my_function. Each meets the collections whose"
    " classes it has. Without any, all classes are siblings.",
    "noise": "Shares of answers that are replaced by random ones.",
    "misread": "Shares of items shown that are taken for a rival class.",
}


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("workdir", "runs/race", "Where results go.", flag_values=values)
    for name, doc in _LISTS.items():
        flags.DEFINE_multi_string(name, None, doc, flag_values=values)
        values[name].help = doc  # Without absl's remark on repeating it, which the usage makes once.
    flags.DEFINE_integer("seeds", 3, "The number of seeds, from --seed on.", 1, 10_000, flag_values=values)
    flags.DEFINE_float(
        "minutes", None, f"The length of each trial; by default {_MINUTES}.", flag_values=values
    )
    define_call_flags(values)
    define_config_flags(values, shortcuts=["columns"])


def _listed(values: flags.FlagValues, name: str, otherwise: Sequence[Any]) -> list[Any]:
    """A file's name may hold a comma."""
    given = values[name].value or ()
    parts = [part.strip() for each in given for part in ([each] if Path(each).exists() else each.split(","))]
    return parts or list(otherwise)


def _distinct(values: flags.FlagValues, name: str, otherwise: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, _listed(values, name, ())))) or list(dict.fromkeys(otherwise))


def _collections(values: flags.FlagValues, base: Config) -> list[Config]:
    items = _listed(values, "items", [base.items])
    if not all(items):
        raise InputError("A collection has no items; give --items, with no empty place.")
    beside = {
        name: _listed(values, name, [getattr(base, name)] * len(items)) for name in ("features", "labels")
    }
    for name, files in beside.items():
        if len(files) != len(items):
            raise InputError(
                f"--items names {len(items)} collections and --{name} {len(files)} files; give one for each,"
                f" and leave a place empty where there is none, as in --{name}=,second."
            )
    rows = dict.fromkeys(zip(items, *beside.values(), strict=True))
    return [base.replace(items=source, features=features, labels=labels) for source, features, labels in rows]


def _slips(values: flags.FlagValues, base: Config) -> list[dict[str, float]]:
    try:
        noise, misread = (
            dict.fromkeys(map(float, _listed(values, name, [getattr(base, name)])))
            for name in ("noise", "misread")
        )
    except ValueError as error:
        raise InputError(f"--noise and --misread take numbers from 0 to 1 ({error}).") from error
    return [{"noise": each, "misread": other} for each, other in itertools.product(noise, misread)]


def main(values: flags.FlagValues, arguments: Sequence[str]) -> None:
    given = {name: value for name, value in overrides(values).items() if not isinstance(value, list)}
    if "budget" in given or given.get("minutes") == 0:
        raise InputError("A race runs over minutes; give --minutes, above 0.")
    base = load_config(values.config or ("default" if "items" in overrides(values) else "digits"))
    base = base.replace(**{"minutes": base.minutes or _MINUTES} | given)
    names = _distinct(values, "strategies", ["default", base.strategy])
    names += [base.strategy] * ("strategy" in given and base.strategy not in names)
    collections, slips = _collections(values, base), _slips(values, base)
    workdir = Path(values.workdir).expanduser()

    from hke_jax.cli.runtime import start_jax
    from hke_jax.experiments.race import courses, entrant, race

    start_jax()
    entrants = [entrant(name, base, given) for name in names]
    met = courses(collections, _distinct(values, "participants", [base.participant]), slips)
    seeds = range(values.seed, values.seed + values.seeds)
    print(race(workdir, entrants, met, seeds, workers=values.workers, retries=values.retries))
    print(f"\nThe figure is {workdir / 'race.png'}, beside tables.md and curves.csv")
