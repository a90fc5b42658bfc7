"""Write one self-contained HTML file: the tree, a map of the embedding, and how well the model did."""

from collections.abc import Sequence

from absl import flags

from hke_jax.cli.results import define_study_flags, opened, out_path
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
        from hke_jax.report.page import write_report

        path = out_path(values, study, "report.html")
        write_report(study, curated, path, values.curve)
    print(f"The report is in {path}")
