"""Write a label path per item as CSV, a folder per label, and the tree as JSON, Newick and DOT."""

import collections
import itertools
from collections.abc import Sequence

from absl import flags

from hke_jax.cli.results import define_study_flags, opened, out_path


def define_flags(values: flags.FlagValues) -> None:
    define_study_flags(values)
    flags.DEFINE_string("out", None, "The folder to write; by default WORKDIR/export.", flag_values=values)


def main(values: flags.FlagValues, arguments: Sequence[str]) -> None:
    with opened(values) as (study, curated):
        from hke_jax.report.export import export

        folder, labels = out_path(values, study, "export"), curated.labels()
        export(study, curated, folder)
        basis = collections.Counter(itertools.compress(curated.basis(), labels))
        audit = study.accuracy(values.participant)
    print(f"{sum(map(bool, labels)):,} of {len(labels):,} items have a label. The export is in {folder}")
    if basis:
        stated, checked, inferred = (basis[each] for each in ("stated", "checked", "inferred"))
        print(f"Of the labels, {stated:,} are stated, {checked:,} checked and {inferred:,} inferred.")
    if audit.screens:
        interval = f"{audit.low:.0f} to {audit.high:.0f}%"
        print(f"By an audit, {audit.value:.0f}% of the items belong with their leaf ({interval}).")
