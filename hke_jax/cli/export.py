"""Write the labels and the answers as CSV, a folder per label, and the tree as JSON, Newick and DOT."""

from collections.abc import Sequence

from absl import flags

from hke_jax.cli.results import define_study_flags, opened, out_path, say_whose
from hke_jax.errors import InputError


def define_flags(values: flags.FlagValues) -> None:
    define_study_flags(values)
    flags.DEFINE_enum(
        "table",
        None,
        ["csv", "parquet"],
        "Also write the items' own table, with labels added.",
        flag_values=values,
    )
    flags.DEFINE_string(
        "out", None, "The folder to write; by default WORKDIR/export, or WORKDIR/model.", flag_values=values
    )
    flags.DEFINE_boolean(
        "model", False, "Write a model that labels new items with no study, instead.", flag_values=values
    )


def _export_model(values: flags.FlagValues) -> None:
    with opened(values) as (study, curated):
        from hke_jax.takeaway.exporting import model_of

        model, folder = model_of(study, curated), out_path(values, study, "model")
        model.save(folder)
    print(f"The model knows {len(set(model.labels) - {()}):,} labels. It is in {folder}")


def main(values: flags.FlagValues, arguments: Sequence[str]) -> None:
    if values.model and values.table:
        raise InputError("--table belongs to the labels, and --model writes none; export each by itself.")
    if values.model:
        _export_model(values)
        return
    with opened(values) as (study, curated):
        from hke_jax.report.export import export, owner_of

        folder = out_path(values, study, "export")
        earlier = owner_of(folder)
        provenance = export(study, curated, folder, values.table)
    print(
        f"{provenance.bases.total():,} of {len(curated.placed):,} items have a label.",
        *provenance.summary(),
        sep="\n",
    )
    say_whose("export", provenance.owner, earlier, folder)
