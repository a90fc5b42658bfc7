"""The inputs that all contenders get, and how their results are compared."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from benchmarks import screens

ITEMS, DIM, CANDIDATES, SHORTLIST, BATCH, ANSWERS = 10_000, 64, 1_000_000, 2000, 1000, 100_000
MU, MARGIN = 1e-6, 0.4
SLOTS, SCREENS_OF_A_KIND = 256, 512
DISTANCES = ("gradient", "centroidal", "euclidean", "oriented")


class Case(NamedTuple):
    """One piece of work. `compare(inputs, ours, theirs)` says whether two results agree, and how nearly."""

    title: str
    function: str
    inputs: Callable[[], dict[str, Any]]
    compare: Callable[[dict[str, Any], np.ndarray, np.ndarray], tuple[bool, str]] | None = None
    baselines: tuple[str, ...] = ("numpy", "torch")


def _candidates() -> dict[str, Any]:
    rng = np.random.default_rng(0)
    # Steps of under half a turn never come back to an item.
    steps = rng.integers(1, ITEMS // 2, (CANDIDATES, 3), np.int32)
    steps[:, 0] = rng.integers(ITEMS, size=CANDIDATES)
    return {
        "hidden": rng.standard_normal((ITEMS, DIM), np.float32),
        "kernel": rng.standard_normal((DIM, DIM), np.float32) / DIM,
        "triplets": np.cumsum(steps, axis=1, dtype=np.int32) % ITEMS,
    }


def _entropy_inputs() -> dict[str, Any]:
    inputs = _candidates()
    return {"embeddings": inputs["hidden"] @ inputs["kernel"], "triplets": inputs["triplets"]}


def _loss_inputs() -> dict[str, Any]:
    points = np.random.default_rng(0).standard_normal((3, ANSWERS, DIM), np.float32) / DIM**0.5
    return dict(zip(("pos1", "pos2", "neg"), points, strict=True))


def _step_inputs() -> dict[str, Any]:
    """A triplet shows two items of one concept, and a check nine; the rest are drawn from all."""
    rng = np.random.default_rng(0)
    features, classes = screens.generated(screens.SIZES["screens"], rng)

    def shown(alike: int, others: int) -> np.ndarray:
        is_mate = classes == rng.choice(np.flatnonzero(np.bincount(classes) >= alike))
        sides = (np.flatnonzero(is_mate), alike), (np.flatnonzero(~is_mate), others)
        return np.concatenate([rng.choice(items, count, replace=False) for items, count in sides])

    triplets, checks = (
        np.array([shown(*counts) for _ in range(SCREENS_OF_A_KIND)]) for counts in ((2, 1), (9, 2))
    )
    return {"features": features, "triplets": triplets, "checks": checks, "classes": classes}


def _tree_classes() -> np.ndarray:
    return np.arange(ITEMS) % 18


def _tree_inputs() -> dict[str, Any]:
    """Eighteen classes, nested as 2 x 3 x 3."""
    rng, classes = np.random.default_rng(0), _tree_classes()
    points = rng.normal(size=(ITEMS, DIM))
    for group, scale in ((9, 1.5), (3, 1.0), (1, 0.7)):
        points += rng.normal(0, scale, (18 // group, DIM))[classes // group]
    return {"points": points.astype(np.float32)}


def _close(inputs: dict[str, Any], ours: np.ndarray, theirs: np.ndarray) -> tuple[bool, str]:
    # Rounding may put a rare answer on the other side of its hinge.
    share = np.mean(np.abs(ours - theirs) <= 1e-4 * np.abs(theirs).max())
    return share > 0.9999, f"{share:.2%} within 1e-4"


def _batch_quality(inputs: dict[str, Any], rows: np.ndarray) -> tuple[float, float]:
    """The batch's mean entropy, and each question's mean distance from its nearest, in float64."""
    from benchmarks.contenders import with_numpy

    hidden, kernel, triplets = inputs["hidden"].astype(float), inputs["kernel"], inputs["triplets"][rows]
    apart = with_numpy.distances(hidden, kernel, triplets, inputs["distance"]) + np.diag([np.inf] * len(rows))
    return with_numpy.entropy(hidden @ kernel, triplets)().mean(), apart.min(axis=1).mean()


def _as_good(inputs: dict[str, Any], ours: np.ndarray, theirs: np.ndarray) -> tuple[bool, str]:
    """The top entropies differ only in their last bits, so rounding changes some rows but not the quality."""
    (entropy, spread), (their_entropy, their_spread) = (
        _batch_quality(inputs, rows) for rows in (ours, theirs)
    )
    agrees = (
        len(set(ours)) == BATCH
        and abs(entropy - their_entropy) < 1e-6
        and abs(spread / their_spread - 1) < 0.01
    )
    return agrees, f"{np.isin(ours, theirs).mean():.0%} the same rows, spread x {spread / their_spread:.3f}"


def _as_pure(inputs: dict[str, Any], ours: np.ndarray, theirs: np.ndarray) -> tuple[bool, str]:
    """A tree comes as its parents, then its items' nodes."""
    from hke_jax import Tree, hierarchy_purity

    classes = _tree_classes()
    groups = [np.flatnonzero(classes // size == n) for size in (9, 3, 1) for n in range(18 // size)]
    truth = Tree.from_groups(ITEMS, groups)
    purity, other = (
        hierarchy_purity(Tree.of(tree[:-ITEMS], tree[-ITEMS:]), truth) for tree in (ours, theirs)
    )
    return purity > other - 0.1, f"purity {purity:.1f} against {other:.1f}"


CASES = {
    "entropy": Case("entropy of 1,000,000 candidates", "entropy", _entropy_inputs, _close),
    **{
        name: Case(
            f"whole selection, {name}",
            "selection",
            lambda name=name: _candidates() | {"distance": name},
            _as_good,
        )
        for name in DISTANCES
    },
    "loss": Case("dual-triplet loss and gradient", "loss", _loss_inputs, _close),
    "step": Case("the default's step", "step", _step_inputs, baselines=()),
    "tree": Case("divisive tree", "tree", _tree_inputs, _as_pure, baselines=("sklearn",)),
}
