"""What the commands that use a study's result have in common."""

import contextlib
import logging
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from absl import flags

from hke_jax.cli.opening import open_study
from hke_jax.config import BACKBONES
from hke_jax.errors import InputError

if TYPE_CHECKING:
    from hke_jax.report.provenance import Owner
    from hke_jax.study.curation.curated import CuratedTree
    from hke_jax.study.study import Study


def define_study_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("workdir", None, "The study's folder.", flag_values=values)
    flags.DEFINE_string(
        "participant", None, "Whose tree to use; by default the common one.", flag_values=values
    )
    define_code_flags(values)


def define_code_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "config.strategy", None, "The study's own strategy, as my_module:my_function.", flag_values=values
    )
    for setting in BACKBONES:
        doc = "The study's own backbone, as my_module:my_function."
        flags.DEFINE_string(f"config.{setting}", None, doc, flag_values=values)


def out_path(values: flags.FlagValues, study: "Study", default: str) -> Path:
    return Path(values.out).expanduser() if values.out else study.workdir / default


def say_whose(result: str, owner: "Owner", earlier: "Owner | None", path: Path) -> None:
    """`earlier` is the owner of the result that was at `path`, if any."""
    print(f"This is {owner}. The {result} is in {path}")
    if earlier not in (None, owner):
        print(f"It replaces the {result} of {earlier}; to keep both, make that again with another --out.")


@contextlib.contextmanager
def opened(values: flags.FlagValues) -> Iterator[tuple["Study", "CuratedTree"]]:
    """The study, and its tree at one moment: answers may go on arriving while a command runs."""
    if not values.workdir:
        raise InputError("No study is named; give --workdir.")

    from hke_jax.cli.runtime import start_jax
    from hke_jax.storage.names import person_meant
    from hke_jax.study.people.comparison import people

    with open_study(values, values.workdir) as study:
        person = values.participant and person_meant(study.database, values.participant)
        if person and person not in (names := people(study)):
            remedy = f"choose one of {', '.join(map(repr, names))}" if names else "leave --participant out"
            raise InputError(f"Nobody has answered as {values.participant!r}; {remedy}.")
        with contextlib.redirect_stdout(sys.stderr):  # Standard output is for results.
            start_jax()
        curated = study.curated(person)
        _warn(study, curated)
        yield study, curated


def _warn(study: "Study", curated: "CuratedTree") -> None:
    from hke_jax.study.curation.conflicts import conflicts

    warn = logging.getLogger("hke_jax").warning
    for conflict in conflicts(curated, study.log):
        warn(
            "Later answers contradict a statement, which still holds: %s. Choose in `hke ask`.",
            conflict.words,
        )
    standing = study.curation.statements.standing()
    namers = {each.participant for each in standing if each.action in ("name", "labels")}
    if namers - {curated.participant} and not curated.node_names:
        choices = (f"--participant={name!r}" if name else "no --participant" for name in sorted(namers))
        warn("This tree has no names. For one that has, give %s.", " or ".join(choices))
