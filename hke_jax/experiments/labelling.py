"""`hke reproduce labelling`: starting from known labels, placing new items, and the audit."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hke_jax.experiments import tables
from hke_jax.experiments.labelling_trials import KNOWN_EACH, LabellingTrial, run_labelling

_MINUTES = {"known": 30, "new_items": 120, "audit": 15}
_AUDIT_SEEDS = 20
_QUICK_MINUTES = 1
_SECTIONS = {
    "known": (
        f"Items with their exact named path, in percent, from {KNOWN_EACH} known labels a concept",
        {
            "at_first": "with no answers",
            "exact": "after the minutes",
            "labelled": "with any label",
            "contradicted": "known labels in conflict",
        },
    ),
    "new_items": (
        "New items, in percent",
        {
            "right": "in scope: right concept",
            "refused": "in scope: fit nothing",
            "confidence": "in scope: mean confidence of those placed",
            "right_of_placed": "in scope: right of those placed",
            "out_of_scope": "out of scope: fit nothing",
        },
    ),
    "audit": (
        "Audits of 100 screens, in percent",
        {"truth": "true share", "value": "estimate", "width": "interval's width"},
    ),
}


def _plan(seeds: int, quick: bool) -> dict[str, list[LabellingTrial]]:
    if quick:
        return {part: [LabellingTrial(part, "generated", _QUICK_MINUTES, 0)] for part in _MINUTES}
    counts = dict.fromkeys(_MINUTES, seeds) | {"audit": max(seeds, _AUDIT_SEEDS)}
    return {
        part: [LabellingTrial(part, "clinc150", _MINUTES[part], seed) for seed in range(count)]
        for part, count in counts.items()
    }


def _section(part: str, results: Mapping[LabellingTrial, dict[str, Any]]) -> str:
    (title, columns), first = _SECTIONS[part], next(iter(results))
    cells = [tables.spread(result[key] for result in results.values()) for key in columns]
    header = ["collection", "simulated minutes", "seeds", *columns.values()]
    text = f"## {title}\n\n" + tables.markdown_table(
        header, [[first.collection, first.minutes, len(results), *cells]]
    )
    if part != "audit":
        return text
    held, widths = (np.array([result[key] for result in results.values()]) for key in ("holds", "width"))
    coverage = f"The interval holds the truth in {held.sum()} of {len(held)} seeds"
    return f"{text}\n\n{coverage}; the widest is {widths.max():.1f}."


def reproduce(workdir: Path, data: Path | None, only: Collection[str], seeds: int, quick: bool) -> str:
    """Runs the trials of these parts that have no result yet, then writes tables of all that have one."""
    plan = _plan(seeds, quick)
    [parts] = tables.chosen(only, plan)
    wanted = [trial for part in parts for trial in plan[part]]
    finished = tables.run_plan(workdir, plan, wanted, run_labelling, data)
    return tables.write_tables(workdir, (_section(*each) for each in finished.items()), quick)
