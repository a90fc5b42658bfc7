"""The core's functions and the tree, beside their baselines and the device's limits."""

import importlib
import importlib.util
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from benchmarks.cases import CASES, Case
from benchmarks.measure import Clock, Timing, alone, milliseconds, peak_megabytes, timed
from hke_jax.experiments.tables import markdown_table

_FILES_LISTED = 5
_BASELINES = ["work", "by", "median (range)", "over ours", "first call", "peak memory", "agreement"]
_LIMITS = [
    "work",
    "device",
    "MB",
    "GFLOP",
    "limit, ms",
    "best, ms",
    "over it",
    "with gathered rows",
    "operations run",
    "their time",
]


class _Measured(NamedTuple):
    """`limit` is a row of the second table, if the work is one compiled function."""

    timing: Timing
    megabytes: float
    result: np.ndarray | None
    limit: list[str] | None


def _limit(case: Case, kernel: Callable[[], Any], timing: Timing, clock: Clock) -> list[str] | None:
    """The rates are measured right after the kernel, so that both meet the same load."""
    # The baselines' processes must not load JAX.
    from benchmarks import limits, profiling
    from benchmarks.contenders.with_hke_jax import Kernel

    if not isinstance(kernel, Kernel):
        return None
    rates, traced = limits.measure_rates(clock), kernel.jitted.trace(*kernel.arguments)
    moved = limits.size_of((kernel.arguments, kernel()))
    operations = case.operations or limits.product_operations(traced.jaxpr.jaxpr)
    least, with_gathered = (rates.seconds(moved + more, operations) for more in (0, case.gathered))
    count, shares = profiling.profile(kernel, traced.lower().compile().as_text())
    return [
        case.title,
        f"{rates.device}, {rates.bytes / 1e9:,.0f} GB/s, {rates.operations / 1e9:,.0f} GFLOP/s",
        f"{moved / 1e6:,.0f}",
        f"{operations / 1e9:.2f}",
        milliseconds(least),
        milliseconds(timing.best),
        f"{timing.best / least:.1f}",
        f"{timing.best / with_gathered:.1f}" if case.gathered else "",
        f"{count:,}",
        ", ".join(f"{name} {share:.0%}" for name, share in shares[:_FILES_LISTED]),
    ]


def _measure(name: str, contender: str, clock: Clock) -> _Measured:
    case, module = CASES[name], importlib.import_module(f"benchmarks.contenders.with_{contender}")
    work = getattr(module, case.function)(**case.inputs())
    timing, result = timed(work, clock)
    peak, parts = peak_megabytes(), result if isinstance(result, tuple) else [result]
    arrays = (np.ravel(part.cpu() if contender == "torch" else part) for part in parts)
    return _Measured(
        timing,
        peak,
        np.concatenate(list(arrays)) if case.compare else None,
        _limit(case, work, timing, clock) if contender == "hke_jax" else None,
    )


def run(names: Sequence[str], clock: Clock) -> tuple[str, bool]:
    """Two tables, and whether all results agree."""
    rows, limits, verdicts = [], [], []
    for name in names:
        case, (timing, peak, ours, limit) = CASES[name], alone(_measure, name, "hke_jax", clock)
        rows.append([case.title, "hke_jax", str(timing), "", f"{timing.first:.2f} s", f"{peak:.0f} MB", ""])
        limits += [limit] if limit else []
        for baseline in case.baselines:
            if importlib.util.find_spec(baseline) is None:
                rows.append(["", baseline, "not installed, so skipped", *[""] * 4])
                continue
            other, peak, theirs, _ = alone(_measure, name, baseline, clock)
            agrees, figure = case.compare(case.inputs(), ours, theirs)
            verdicts.append(agrees)
            ratio = f"{other.median / timing.median:.1f}"
            verdict = figure if agrees else f"DISAGREES: {figure}"
            rows.append(["", baseline, str(other), ratio, f"{other.first:.2f} s", f"{peak:.0f} MB", verdict])
    tables = ((_BASELINES, rows), (_LIMITS, limits))
    return "\n\n".join(markdown_table(header, cells) for header, cells in tables if cells), all(verdicts)
