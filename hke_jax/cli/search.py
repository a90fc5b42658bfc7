"""List the items that are most like a given one, or like a new picture or text."""

from collections.abc import Sequence
from pathlib import Path

from absl import flags

from hke_jax.cli.results import define_study_flags, opened
from hke_jax.data.writing import write_csv
from hke_jax.errors import InputError


def define_flags(values: flags.FlagValues) -> None:
    define_study_flags(values)
    flags.DEFINE_string(
        "like", None, "An item's name or number, a new picture's file, or a new text.", flag_values=values
    )
    flags.DEFINE_integer("count", 10, "How many items to list.", 1, flag_values=values)
    flags.DEFINE_string("out", None, "A CSV file to write the list to as well.", flag_values=values)


def main(values: flags.FlagValues, arguments: Sequence[str]) -> None:
    if not values.like:
        raise InputError("There is nothing to search for; give --like with an item, a file or a text.")
    with opened(values) as (study, curated):
        from hke_jax.report.search import search
        from hke_jax.report.tables import label_text

        matches, names, labels = (
            search(study, curated, values.like, values.count),
            study.item_names,
            curated.labels(),
        )
    if values.out:
        rows = (
            [round(distance, 4), item, names[item], label_text(labels[item])] for item, distance in matches
        )
        write_csv(Path(values.out).expanduser(), ["distance", "number", "item", "label"], rows)
    print("distance\tnumber\titem\tlabel")
    for item, distance in matches:
        print(
            f"{distance:8.4f}", item, _printable(names[item]), _printable(label_text(labels[item])), sep="\t"
        )


def _printable(text: str) -> str:
    """Tabs and newlines would break the table, and escape codes would steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
