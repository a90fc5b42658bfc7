"""`hke reproduce pairing`: a program's first pass and then a person, beside each of them alone."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from hke_jax.experiments import tables
from hke_jax.experiments.pairing_trials import REPLAYED, PairingTrial, run_pairing

_COLLECTIONS = ("stackexchange", "mtop", "banking77")
_PROGRAMS = ("hardest", "scattered", "replayed", "none")
_MINUTES, _QUICK_MINUTES = 15, 1


def _table(results: Mapping[PairingTrial, dict[str, Any]]) -> str:
    rows = []
    for collection, program in dict.fromkeys(trial[:2] for trial in results if trial.program != "none"):
        curves, alone = (
            [result["curve"] for trial, result in results.items() if trial[:2] == (collection, each)]
            for each in (program, "none")
        )
        before, after = [each[0][1] for each in curves], [each[-1][1] for each in curves]
        added = [last - first for first, last in zip(before, after, strict=True)]
        cells = before, [each[-1][1] for each in alone], after, added
        rows.append([collection, program, len(curves), *map(tables.spread, cells)])
    header = ["collection", "slips", "seeds", "the program", "the person", "both", "added by the person"]
    return f"## Label accuracy, with a simulated person\n\n{tables.markdown_table(header, rows)}"


def reproduce(workdir: Path, data: Path | None, only: Collection[str], seeds: int, quick: bool) -> str:
    """Runs the trials that have no result yet. `only` holds collections and programs."""
    pairs = [(name, program) for name in _COLLECTIONS for program in _PROGRAMS if program != "replayed"]
    pairs += [(REPLAYED, "replayed"), (REPLAYED, "none")]
    plan = [PairingTrial(*pair, _MINUTES, seed) for seed in range(seeds) for pair in pairs]
    collections, programs = tables.chosen(only, [*_COLLECTIONS, REPLAYED], _PROGRAMS)
    wanted = [trial for trial in plan if trial.collection in collections and trial.program in programs]
    if quick:
        plan = wanted = [PairingTrial("generated", each, _QUICK_MINUTES, 0) for each in ("hardest", "none")]
    finished = tables.run_plan(workdir, {"pairing": plan}, wanted, run_pairing, data)
    return tables.write_tables(workdir, map(_table, finished.values()), quick)
