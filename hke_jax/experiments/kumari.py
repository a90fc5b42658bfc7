"""`hke reproduce kumari`: test accuracy against labels, for seven ways to choose a batch."""

import functools
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from hke_jax.bars import progress_bar
from hke_jax.config import Config, load_config
from hke_jax.experiments import tables
from hke_jax.experiments.kumari_data import FOLDS, WHERE, Fold, recorded_fold, synthetic_fold
from hke_jax.experiments.trials import scratch_study
from hke_jax.participants.replayed import ReplayedParticipant

METHODS = ("random", "uncertainty", "badge", "gradient", "centroidal", "euclidean", "oriented")
_LEGEND = (
    "Test accuracy in percent by the number of labels, as the mean ± the standard deviation over folds."
    " A share is the labels that a method's mean curve needs to reach a level of random's, over those that"
    " random's needs. Kumari et al. report a share of 39%, from one panel."
)

# Labels so far, and the accuracy with them.
Curve = list[tuple[int, float]]


class Panel(NamedTuple):
    part: str
    config: str
    changes: tuple[tuple[str, int], ...] = ()
    flipped: float = 0.2
    published: str = ""


_SYNTHETIC = Panel("synthetic", "kumari_synthetic")
_PANELS = {
    "food73": Panel("food73", "kumari_food", published="Their curves end at about 71 to 74.5."),
    "haptic1080": Panel("haptic1080", "kumari_haptic", published="Their curves end at about 85.5 to 88."),
    "synthetic": _SYNTHETIC,
    "synthetic_batch100": _SYNTHETIC._replace(changes=(("round_size", 100),)),
    "synthetic_batch400": _SYNTHETIC._replace(changes=(("round_size", 400),)),
    "synthetic_start1000": _SYNTHETIC._replace(changes=(("first_round", 1000),)),
    "synthetic_no_noise": _SYNTHETIC._replace(flipped=0.0),
}


def learning_curve(config: Config, fold: Fold, seed: int) -> Curve:
    """Starts from the first training rows, and asks among the others until none or no budget is left."""
    participant, rng = ReplayedParticipant(fold.train, "anchored"), np.random.default_rng([5, seed])
    questions, curve = fold.train[: config.first_round], []
    choices, told = np.ones(len(questions), int), 0
    with scratch_study(fold.features, config, seed) as study:
        while len(questions):
            study.tell(questions, choices, kind="anchored", source="imported")
            told += len(questions)
            # A tie counts as wrong, so that a collapsed embedding cannot score.
            anchor, near, far = study.embed()[fold.test.T]
            right = np.sum((anchor - near) ** 2, axis=1) < np.sum((anchor - far) ** 2, axis=1)
            curve.append((told, 100 * float(right.mean())))
            if told >= config.budget:
                break
            size = min(config.round_size, config.budget - told)
            questions = study.ask(size, kind="anchored", pool=participant.questions)
            choices = participant.answer(questions, rng)
    return curve


def labels_to_reach(
    labels: Float[np.ndarray, " rounds"], accuracy: Float[np.ndarray, " rounds"], level: float
) -> float:
    """Where the curve first reaches the level, by linear interpolation; infinity if it never does."""
    for first in np.flatnonzero(accuracy >= level)[:1]:
        around = slice(max(first - 1, 0), first + 1)
        return float(np.interp(level, accuracy[around], labels[around]))
    return np.inf


def _on_one_grid(curves: dict[str, list[Curve]]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Folds differ in their last round, since a question that a pool holds twice is asked once."""
    shortest = min((curve for folds in curves.values() for curve in folds), key=lambda curve: curve[-1])
    labels = np.array(shortest)[:, 0]
    return labels, {
        method: np.array(
            [[*(score for _, score in curve[: len(labels) - 1]), curve[-1][1]] for curve in folds]
        )
        for method, folds in curves.items()
    }


def _table(labels: np.ndarray, scores: dict[str, np.ndarray]) -> str:
    shown = np.unique([np.abs(labels - share * labels[-1]).argmin() for share in (0.06, 0.125, 0.25, 0.5, 1)])
    random = scores["random"].mean(axis=0) if "random" in scores else None

    def share(by_fold: np.ndarray, at: int) -> str:
        if random is None:
            return ""
        ratio = labels_to_reach(labels, by_fold.mean(axis=0), random[at]) / labels_to_reach(
            labels, random, random[at]
        )
        return f"{ratio:.0%}" if np.isfinite(ratio) else "never"

    levels = shown[-3:][::2]
    header = ["method", "folds", *(f"{count:,.0f}" for count in labels[shown])]
    header += [f"share, to random's at {labels[at]:,.0f}" for at in levels]
    rows = [
        [method, len(folds), *map(tables.spread, folds[:, shown].T), *(share(folds, at) for at in levels)]
        for method, folds in scores.items()
    ]
    return tables.markdown_table(header, rows)


def reproduce(workdir: Path, data: Path | None, only: Collection[str], seeds: int, quick: bool) -> str:
    """Runs the trials that have no result yet, then writes tables and figures of all that have one."""
    parts, methods = tables.chosen(only, ["food73", "haptic1080", "synthetic"], METHODS)
    # The synthetic panels differ only in settings that the quick form overrides.
    panels = {name: panel for name, panel in _PANELS.items() if not quick or name == panel.part}
    notes = tables.Notes()

    @functools.cache
    def fold_of(name: str, fold: int) -> Fold | None:
        panel = panels[name]
        if panel.part == "synthetic":
            return synthetic_fold(fold, panel.flipped)
        if (recorded := recorded_fold(data, name, fold)) is None and not fold:
            outcome = "generated answers stand in for it" if quick else "it is skipped"
            notes.add(f"{name} is not in --data, so {outcome}. {WHERE}")
        return synthetic_fold(fold, 0.1) if recorded is None and quick else recorded

    folds = range(1 if quick else min(seeds, FOLDS))
    wanted = [
        (name, fold, method)
        for fold in folds
        for name in panels
        if panels[name].part in parts
        for method in methods
    ]
    for name, fold, method in progress_bar(wanted, unit="trial"):
        config = load_config(panels[name].config).replace(selection=method, **dict(panels[name].changes))
        if quick:
            config = load_config("kumari_synthetic").replace(
                selection=method, budget=240, round_size=20, steps=20, candidates=200
            )
        if (answers := fold_of(name, fold)) is not None:
            tables.run_once(workdir, f"{name}-{method}-{fold}", learning_curve, config, answers, fold)

    sections = [_LEGEND, *notes]
    for name, panel in panels.items():
        results = {
            method: [tables.stored(workdir, f"{name}-{method}-{fold}") for fold in folds]
            for method in METHODS
        }
        curves = {method: list(filter(None, each)) for method, each in results.items() if any(each)}
        if curves:
            labels, scores = _on_one_grid(curves)
            sections += [f"## {name}", _table(labels, scores), *filter(None, [panel.published])]
            plot = tables.Plot(
                name, "test accuracy (%)", {key: (labels, each) for key, each in scores.items()}
            )
            tables.write_plots(workdir / f"{name}.png", [plot], "labels", xscale="log")
    return tables.write_tables(workdir, sections, quick)
