"""Write one self-contained HTML file: the labels and their accuracy, the tree, the answers and the people."""

from collections.abc import Sequence

from absl import flags

from hke_jax.cli.results import define_study_flags, opened, out_path, say_whose
from hke_jax.errors import InputError


def define_flags(values: flags.FlagValues) -> None:
    define_study_flags(values)
    flags.DEFINE_string("out", None, "The file to write; by default WORKDIR/report.html.", flag_values=values)
    flags.DEFINE_boolean(
        "curve",
        True,
        "Learn the answers again for the learning curve; --nocurve is quicker.",
        flag_values=values,
    )


def main(values: flags.FlagValues, arguments: Sequence[str]) -> None:
    if values.out and not values.out.lower().endswith((".html", ".htm")):
        raise InputError(f"The report is a web page; give --out a name that ends in .html, not {values.out}.")
    with opened(values) as (study, curated):
        from hke_jax.bars import progress_bar
        from hke_jax.report.page import owner_of, write_report
        from hke_jax.report.provenance import Owner

        path, owner = out_path(values, study, "report.html"), Owner.of(study, curated)
        earlier = owner_of(path)
        with progress_bar(desc="Writing the report"):
            write_report(study, curated, path, values.curve)
    say_whose("report", owner, earlier, path)
