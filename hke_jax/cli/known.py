"""The flags that start a study from labels and names that are known already."""

from typing import TYPE_CHECKING

from absl import flags

from hke_jax.cli.settings import chosen_config

if TYPE_CHECKING:
    from hke_jax.data.items import Items
    from hke_jax.data.known import Known
    from hke_jax.study.study import Study

_PARTS = "known labels", "names of the taxonomy"


def define_known_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "known", None, "A table of some items' labels, such as an export's labels.csv.", flag_values=values
    )
    flags.DEFINE_string(
        "taxonomy",
        None,
        "Names that need have no items yet: JSON, an indented text, paths, or a table.",
        flag_values=values,
    )


def read_known_flags(values: flags.FlagValues, items: "Items") -> "Known":
    """Call it before a study is made, so that a mistake in a file leaves nothing behind."""
    from hke_jax.data.known import read_known

    labels, taxonomy = values.known or None, values.taxonomy or None
    return read_known(items, labels, taxonomy, chosen_config(values).columns)


def state_known(study: "Study", known: "Known") -> None:
    from hke_jax.study.importing import import_known

    if any(known):
        for what, given, new in zip(_PARTS, known, import_known(study, known)[0], strict=True):
            if given:
                had = f" The study had {len(given) - len(new):,} already." if len(new) < len(given) else ""
                print(f"Took {len(new):,} of {len(given):,} {what}.{had}", flush=True)
