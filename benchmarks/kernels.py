"""The core's functions and the tree, beside their baselines."""

import importlib
import importlib.util
from collections.abc import Sequence

import numpy as np

from benchmarks.cases import CASES
from benchmarks.measure import Timing, alone, peak_megabytes, timed
from hke_jax.experiments.tables import markdown_table


def _measure(name: str, contender: str) -> tuple[Timing, float, np.ndarray]:
    case, module = CASES[name], importlib.import_module(f"benchmarks.contenders.with_{contender}")
    timing, result = timed(getattr(module, case.function)(**case.inputs()))
    peak, parts = peak_megabytes(), result if isinstance(result, tuple) else [result]
    return (
        timing,
        peak,
        np.concatenate([np.ravel(part.cpu() if contender == "torch" else part) for part in parts]),
    )


def run(names: Sequence[str]) -> tuple[str, bool]:
    """A table, and whether all results agree."""
    rows, verdicts = [], []
    for name in names:
        case, (own, peak, ours) = CASES[name], alone(_measure, name, "hke_jax")
        rows.append([case.title, "hke_jax", str(own), "", f"{own.first:.2f} s", f"{peak:.0f} MB", ""])
        for baseline in case.baselines:
            if importlib.util.find_spec(baseline) is None:
                rows.append(["", baseline, "not installed, so skipped", *[""] * 4])
                continue
            other, peak, theirs = alone(_measure, name, baseline)
            agrees, figure = case.compare(case.inputs(), ours, theirs)
            verdicts.append(agrees)
            ratio, verdict = f"{other.median / own.median:.1f}", figure if agrees else f"DISAGREES: {figure}"
            rows.append(["", baseline, str(other), ratio, f"{other.first:.2f} s", f"{peak:.0f} MB", verdict])
    header = ["work", "by", "median (range)", "over ours", "first call", "peak memory", "agreement"]
    return markdown_table(header, rows), all(verdicts)
