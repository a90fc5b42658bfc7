"""Write the labels and the answers as CSV, a folder per label, and the tree as JSON, Newick and DOT."""

from collections.abc import Sequence

from absl import flags

from hke_jax.cli.results import define_study_flags, opened, out_path, say_whose


def define_flags(values: flags.FlagValues) -> None:
    define_study_flags(values)
    flags.DEFINE_string("out", None, "The folder to write; by default WORKDIR/export.", flag_values=values)
    flags.DEFINE_enum(
        "table",
        None,
        ["csv", "parquet"],
        "Also write the items' own table, with labels added.",
        flag_values=values,
    )


def main(values: flags.FlagValues, arguments: Sequence[str]) -> None:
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
