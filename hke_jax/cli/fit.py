"""Learn from answers collected elsewhere: CSV, TSV, Salmon, NEXT, jsPsych, tripletTools or THINGS."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import flags

from hke_jax.cli.known import define_known_flags, read_known_flags, state_known
from hke_jax.cli.opening import open_study
from hke_jax.cli.settings import check_unchanged, chosen_config, define_config_flags, overrides
from hke_jax.errors import InputError

if TYPE_CHECKING:
    from hke_jax.data.answer_files.reading import Imported
    from hke_jax.data.known import Known
    from hke_jax.study.learning.held_out import HeldOutScore
    from hke_jax.study.study import Study

# The shell expands --answers *.csv into more arguments.
TAKES_ARGUMENTS = True

_MOST_AXES = 64


def define_flags(values: flags.FlagValues) -> None:
    registry: dict[str, Any] = {"flag_values": values}
    flags.DEFINE_multi_string(
        "answers", None, "A file of answers, or a folder of them; may be repeated.", **registry
    )
    flags.DEFINE_string("workdir", None, "The study's folder.", **registry)
    flags.DEFINE_string(
        "answer_format",
        "auto",
        "For a file with no header: odd_last, odd_first (cblearn), odd_position (three items, then the odd"
        " one's position), anchored (anchor, near, far) or things.",
        **registry,
    )
    flags.DEFINE_string(
        "numbering",
        "auto",
        "0 or 1, the first item's number; names, to read even numbers as names; or places or places_from_1,"
        " to read them as places even where the items' names are numbers.",
        **registry,
    )
    flags.DEFINE_list("keys", [], "What the column of choices says for each option, as in f,g,h.", **registry)
    flags.DEFINE_boolean("append", False, "Add the answers that the study does not hold yet.", **registry)
    define_known_flags(values)
    define_config_flags(values, shortcuts=("items", "features", "columns"))


def main(values: flags.FlagValues, arguments: Sequence[str]) -> None:
    if not values.answers or not all(values.answers):
        raise InputError("There are no answers to learn from; give --answers.")
    if not values.workdir:
        raise InputError("The study needs a folder to be kept in; give --workdir.")

    from hke_jax.cli.runtime import start_jax
    from hke_jax.study.importing import import_answers
    from hke_jax.study.results import write_results

    study, imported, known = _study(
        values, [Path(path).expanduser() for path in (*values.answers, *arguments)]
    )
    with study:
        added, count = import_answers(study, imported, values.append), imported.answers.size
        about = f"answers about {len(study.item_names):,} items"
        had = f" The study had the other {count - added:,} already." * (added < count)
        print(
            f"Imported {added:,} {about}.{had}"
            if added
            else f"The study holds these {count:,} {about} already.",
            flush=True,
        )
        state_known(study, known)
        start_jax()
        trial = _trial(study, chooses_dimension=not values.config and "dimension" not in overrides(values))
        scores = {} if trial is None else trial._asdict()
        metrics = {f"held_out_{name}": value for name, value in scores.items() if name != "dimension"}
        write_results(study, metrics | {"dimension": study.config.dimension})
        groups = len(study.tree().parent) - 1
        print(f"The tree has {groups} groups, and the embedding {study.config.dimension} dimensions.")
    print(f"Results are in {values.workdir}")


def _study(values: flags.FlagValues, paths: Sequence[Path]) -> tuple["Study", "Imported", "Known"]:
    """Nothing is written before the answers have been read."""
    from hke_jax.data.answer_files.reading import read_answers
    from hke_jax.data.items import named_items
    from hke_jax.storage.database import FILE_NAME
    from hke_jax.study.importing import answered_items
    from hke_jax.study.study import Study

    workdir, config = Path(values.workdir).expanduser(), chosen_config(values)

    def read(names: Sequence[str] | None) -> "Imported":
        keys, say = values["keys"].value or (), functools.partial(print, flush=True)
        return read_answers(paths, names, values.answer_format, values.numbering, config.columns, keys, say)

    if not (workdir / FILE_NAME).exists():
        items = answered_items(config.items, config.features, config.columns)
        imported = read(None if items is None else items.names)
        items = named_items(imported.item_names) if items is None else items
        known = read_known_flags(values, items)
        return (
            Study.create(workdir, items, config, values.seed, features=config.features or None),
            imported,
            known,
        )

    study = open_study(values, workdir)
    try:
        check_unchanged(study, values)
        imported = read(study.item_names)
        return study, imported, read_known_flags(values, study.catalogue.items)
    except InputError:
        study.close()
        raise


def _trial(study: "Study", chooses_dimension: bool) -> "HeldOutScore | None":
    """Prints the held-out accuracy, and gives the study the dimension that the trial needed."""
    from hke_jax.study.learning.held_out import LEAST_QUESTIONS, held_out_trial

    config = study.config
    # A dimension that was given once stays, and so does that of a study which began elsewhere.
    chooses_dimension = study.database.setting(
        "chooses_dimension",
        chooses_dimension and config.strategy == "default" and study.log.sources() == {"imported"},
    )
    study.database.store_setting("chooses_dimension", chooses_dimension)
    trial = held_out_trial(
        study, study.strategy(dimension=_MOST_AXES) if chooses_dimension else study.strategy()
    )
    if trial is None:
        print(f"Held-out accuracy needs at least {LEAST_QUESTIONS} different questions.")
        return None
    chance = f"chance {trial.chance:.0f}%"
    print(f"Held-out accuracy: {trial.accuracy:.1f}% of {trial.answers:,} answers ({chance}).", flush=True)
    if chooses_dimension:
        study.change_settings(dimension=trial.dimension)
    return trial
