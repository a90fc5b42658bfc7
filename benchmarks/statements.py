"""How the time of editing a tree grows with the number of statements, and that of a round with the record."""

import functools
import tempfile
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from benchmarks.measure import Clock
from hke_jax.experiments.tables import markdown_table

if TYPE_CHECKING:
    from hke_jax import Strategy, Study

Edit = Callable[["Study", np.random.Generator], object]

_ITEMS, _LEAVES, _COUNTS, _REPEATS, _RUNS = 3000, 150, (100, 1000), 5, 3
_MANY_ITEMS, _NAMES, _LABELS, _SORT, _ROUND = 1_000_000, 1000, 15_000, 25, 4


@functools.cache
def _fixed_tree() -> "Strategy":
    """It costs nothing, so that no model's time hides that of the statements."""
    from hke_jax import Strategy, Tree

    tree = Tree.from_groups(_ITEMS, np.split(np.arange(_ITEMS), _LEAVES))
    return Strategy(
        lambda key, items: np.zeros(1),
        lambda key, state, evidence: state,
        lambda key, state, evidence, request: np.zeros((0, 3), int),
        lambda state, evidence: tree,
        lambda state, evidence, new: evidence.items.features,
        reads_stated=True,
    )


def _move(study: "Study", rng: np.random.Generator) -> object:
    return study.move_item(int(rng.integers(_ITEMS)), int(rng.integers(1, _LEAVES)))


def _name(study: "Study", rng: np.random.Generator) -> object:
    return study.name_node(int(rng.integers(1, _LEAVES)), f"name {rng.integers(10**9)}")


def _label(study: "Study", rng: np.random.Generator) -> object:
    return study.set_labels({int(rng.integers(_ITEMS)): (f"label {rng.integers(_LEAVES)}",)})


def _new_group(study: "Study", rng: np.random.Generator) -> object:
    return study.new_group([int(rng.integers(_ITEMS))], f"group {rng.integers(10**9)}")


def _undone_move(study: "Study", rng: np.random.Generator) -> None:
    if isinstance(number := _move(study, rng), int):
        study.take_back(number)


def _mix(study: "Study", rng: np.random.Generator) -> object:
    return [*[_move] * 5, *[_name] * 3, _new_group, _undone_move][rng.integers(10)](study, rng)


_EDITS: dict[str, Edit] = {
    "moves": _move,
    "names": _name,
    "known labels": _label,
    "new groups": _new_group,
    "a mix": _mix,
}


def _times(edit: Edit, count: int, clock: Clock) -> list[float]:
    """Of making so many edits, of one more with the tree after it, and of opening the study to its tree."""
    from hke_jax import Study

    rng, more, opening = np.random.default_rng(0), [], []
    with tempfile.TemporaryDirectory() as folder:
        with Study.create(folder, rng.normal(size=(_ITEMS, 16)), strategy=_fixed_tree()) as study:
            study.tree()
            started = clock()
            for _ in range(count):
                edit(study, rng)
            study.tree()
            making = clock() - started
            for _ in range(_REPEATS):
                started = clock()
                edit(study, rng)
                study.tree()
                more.append(clock() - started)
        for _ in range(_REPEATS):
            started = clock()
            with Study.open(folder, strategy=_fixed_tree()) as study:
                study.tree()
                opening.append(clock() - started)
    return [making, float(np.median(more)), float(np.median(opening))]


def _plays(clock: Clock) -> list[float]:
    """Of a large study's record, from nothing and then after each of a few rounds of sorts."""
    from hke_jax import Screen, Study

    rng, times = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory() as folder, Study.create(folder, _MANY_ITEMS) as study:
        for sorts in (_LABELS // _SORT, *[_ROUND] * _REPEATS):
            items = rng.choice(_MANY_ITEMS, (sorts, _SORT), replace=False)
            labels = [[(f"group {n // 15}", f"name {n}") for n in row] for row in (items % _NAMES).tolist()]
            study.tell_screens([Screen("sort", row) for row in items.tolist()], labels)
            study.log.transcript("")
            started = clock()
            study.curation.stated("").for_strategy()
            times.append(clock() - started)
    return times


def run(clock: Clock) -> str:
    rows = []
    for name, edit in _EDITS.items():
        _times(edit, 5, clock)  # For the imports.
        few, many = np.median([[_times(edit, n, clock) for n in _COUNTS] for _ in range(_RUNS)], axis=0)
        rows.append(
            [name, *(f"{a:.3f} and {b:.3f} s (x {b / a:.1f})" for a, b in zip(few, many, strict=True))]
        )
    header = [
        "{:,} and {:,}".format(*_COUNTS),
        "making them",
        "one more, and the tree",
        "opening, to the tree",
    ]
    first, *later = _plays(clock)
    return (
        f"{markdown_table(header, rows)}\n\nThe record of {_LABELS:,} labels in {_NAMES:,} names, with"
        f" {_MANY_ITEMS:,} items, takes {first:.2f} s from nothing, and {np.median(later):.3f} s a round."
    )
