"""List the people, or: rename NAME NEW, merge NAME INTO, separate NAME, exclude NAME, include NAME."""

import contextlib
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from absl import flags

from hke_jax.cli.opening import open_study
from hke_jax.cli.results import define_code_flags
from hke_jax.errors import InputError

if TYPE_CHECKING:
    from hke_jax.storage.database import Database

TAKES_ARGUMENTS = True
_ACTIONS = {
    "rename": ("NAME", "NEW"),
    "merge": ("NAME", "INTO"),
    "separate": ("NAME",),
    "exclude": ("NAME",),
    "include": ("NAME",),
}


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "workdir", None, "The study's folder. `hke ask` may be serving it.", flag_values=values
    )
    flags.DEFINE_boolean(
        "reliability", False, "List each person's reliability too, which takes a model.", flag_values=values
    )
    define_code_flags(values)


def main(values: flags.FlagValues, arguments: Sequence[str]) -> None:
    if not values.workdir:
        raise InputError("People belong to a study; give --workdir.")
    if arguments and (arguments[0] not in _ACTIONS or len(arguments) != 1 + len(_ACTIONS[arguments[0]])):
        usages = ", ".join(" ".join([action, *names]) for action, names in _ACTIONS.items())
        raise InputError(f"Give one of: {usages}. Put a name with spaces in quotes.")

    from hke_jax.storage.database import Database

    with contextlib.closing(Database.open(Path(values.workdir).expanduser())) as database:
        if arguments:
            print(_change(database, *arguments))
        if values.reliability or not arguments:
            print(_listing(database, _reliabilities(values) if values.reliability else {}))


def _reliabilities(values: flags.FlagValues) -> dict[str, float]:
    from hke_jax.cli.runtime import start_jax

    with open_study(values, values.workdir) as study, contextlib.redirect_stdout(sys.stderr):
        start_jax()
        return study.reliabilities()


def _change(database: "Database", action: str, name: str, other: str = "") -> str:
    from hke_jax.storage import renaming
    from hke_jax.storage.people import PeopleChanges
    from hke_jax.study.arguments import checked_person

    if action == "separate":
        renaming.separate(database, name)
        return f"{name} has their own answers again."
    # A former name leads to its person, so the words are of those who were found.
    person = renaming.known_person(database, name)
    if action == "rename":
        renaming.rename(database, person, other := checked_person(other))
        return (
            f"Nothing changed: {name} is {other} already." if person == other else f"{person} is now {other}."
        )
    if action == "merge":
        if (into := renaming.known_person(database, other)) == person:
            raise InputError(f"{name!r} and {other!r} are one person already, {person!r}; name two people.")
        renaming.merge(database, person, into)
        return f"The answers of {person} are now those of {into}; `separate` takes that back."
    PeopleChanges(database).set_excluded(person, action == "exclude")
    effect = "stay, but do not count" if action == "exclude" else "count"
    return f"The answers of {person} {effect} in the common tree."


def _listing(database: "Database", reliabilities: Mapping[str, float]) -> str:
    from hke_jax.storage.links import Links
    from hke_jax.storage.log import Log
    from hke_jax.storage.names import Names, known_people, lookalikes

    log, names, people = Log(database), Names(database), known_people(database)
    excluded, width = log.people.excluded(), max(map(len, people), default=0)
    ids = Links(database).outside_ids()

    def line(person: str) -> str:
        told = log.transcript(person)
        notes = [
            f"answers: {told.size}",
            *([f"reliability: {reliabilities[person]:.2f}"] if person in reliabilities else []),
            *(f"id: {each}" for each in ids.get(person, ())),
            *["model-labelled"] * bool(told.programs),
            *["excluded"] * (person in excluded),
            *(f"merged in: {each.name}" for each in names.merges if names.holder(each) == person),
            *(f"looks like: {each}" for each in lookalikes(person, people)),
        ]
        return f"{person:<{width}}  {'; '.join(notes)}"

    return "\n".join(map(line, people)) or "Nobody has answered under a name yet."
