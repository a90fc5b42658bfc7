"""The core's functions and the tree, beside their baselines."""

import importlib
import importlib.util
from collections.abc import Sequence

import numpy as np

from benchmarks.cases import CASES
from benchmarks.measure import Clock, Timing, alone, peak_megabytes, timed
from hke_jax.experiments.tables import markdown_table

_HEADER = ["work", "by", "median (range)", "over ours", "first call", "peak memory", "agreement"]


def _measure(name: str, contender: str, clock: Clock) -> tuple[Timing, float, np.ndarray | None]:
    """The time, the peak memory, and the result if it is to be compared."""
    case, module = CASES[name], importlib.import_module(f"benchmarks.contenders.with_{contender}")
    timing, result = timed(getattr(module, case.function)(**case.inputs()), clock)
    peak, parts = peak_megabytes(), result if isinstance(result, tuple) else [result]
    arrays = (np.ravel(part.cpu() if contender == "torch" else part) for part in parts)
    return timing, peak, np.concatenate(list(arrays)) if case.compare else None


def run(names: Sequence[str], clock: Clock) -> tuple[str, bool]:
    """A table, and whether all results agree."""
    rows, verdicts = [], []
    for name in names:
        case, (timing, peak, ours) = CASES[name], alone(_measure, name, "hke_jax", clock)
        rows.append([case.title, "hke_jax", str(timing), "", f"{timing.first:.2f} s", f"{peak:.0f} MB", ""])
        for baseline in case.baselines:
            if importlib.util.find_spec(baseline) is None:
                rows.append(["", baseline, "not installed, so skipped", *[""] * 4])
                continue
            other, peak, theirs = alone(_measure, name, baseline, clock)
            agrees, figure = case.compare(case.inputs(), ours, theirs)
            verdicts.append(agrees)
            ratio = f"{other.median / timing.median:.1f}"
            verdict = figure if agrees else f"DISAGREES: {figure}"
            rows.append(["", baseline, str(other), ratio, f"{other.first:.2f} s", f"{peak:.0f} MB", verdict])
    return markdown_table(_HEADER, rows), all(verdicts)
