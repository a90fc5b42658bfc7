"""Place new items in the tree, and write their labels and embeddings. The study does not change."""

import dataclasses
from collections.abc import Sequence

from absl import flags

from hke_jax.cli.results import define_study_flags, opened, out_path
from hke_jax.errors import InputError


def define_flags(values: flags.FlagValues) -> None:
    define_study_flags(values)
    flags.DEFINE_string("items", None, "The new items: a folder, or any other source.", flag_values=values)
    flags.DEFINE_string(
        "features", None, "Their .npy file of features, if the study has your own.", flag_values=values
    )
    flags.DEFINE_string(
        "columns", None, "Their table's roles, as in text=body; by default the study's.", flag_values=values
    )
    flags.DEFINE_string("out", None, "The folder to write; by default WORKDIR/embedded.", flag_values=values)


def main(values: flags.FlagValues, arguments: Sequence[str]) -> None:
    if not values.items:
        raise InputError("There are no new items to place; give --items.")
    with opened(values) as (study, curated):
        from hke_jax.bars import progress_bar
        from hke_jax.data.features import features_of
        from hke_jax.data.items import load_items
        from hke_jax.report.new_items import label_new_items

        new = (
            load_items(values.items, values.columns)
            if values.columns
            else study.catalogue.load_new(values.items)
        )
        folder = out_path(values, study, "embedded")
        if values.features:
            if study.catalogue.items.features is None:
                raise InputError("This study did not learn from your own features; leave --features out.")
            new = dataclasses.replace(new, features=features_of(new, values.features))
        with progress_bar(desc="Placing the new items"):
            labels, misfits = label_new_items(study, curated, new, folder)
    counts = (
        f"{sum(map(bool, labels)):,} of {len(labels):,} new items have a label, and {misfits:,} fit nothing"
    )
    print(f"{counts}. The results are in {folder}")
