"""The tables and figures of `hke reproduce yin`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from hke_jax.data.labels import Labelled
from hke_jax.experiments import tables
from hke_jax.experiments.tree_figure import tree_figure
from hke_jax.hierarchy.tree import Tree
from hke_jax.participants.virtual import VirtualParticipant

PARTICIPANTS = ("cifar10_p1", "cifar10_p2", "cifar10_p3")
BASELINES = ("pixels", "sift", "cnn")

# Each row of Table 1, with the published hierarchy purity for each participant.
_TABLE_1 = {
    "pixels": ("pixels", 47.03, 46.99, 49.13),
    "sift": ("SIFT bag of words", 43.72, 43.57, 45.70),
    "cnn": ("CNN trained on labels", 75.5, 71.3, 72.4),
    "random": ("random questions, fixed margin", 77.84, 77.84, 80.45),
    "fixed_margin": ("active selection, fixed margin", 89.06, 86.25, 86.86),
    "full": ("active selection, adaptive margin", 90.93, 94.44, 90.73),
    "plain_triplet": ("the same, with the plain triplet loss", "", "", ""),
    "decorrelated": ("the same, with decorrelated batches", "", "", ""),
    "pooled": ("all three participants' answers pooled", "", "", ""),
}
_MEASURES = ("hierarchy_purity", "class_purity", "node_f1")
_LEGEND = (
    "All answers are simulated; in the paper, a person answered about the shapes and Fashion-MNIST."
    " Figures are in percent, as the mean ± the standard deviation over seeds. The trees drawn are seed 0's."
)


def trial_name(part: str, seed: int, participant: str = "") -> str:
    return "-".join(filter(None, [part, participant, str(seed)]))


def _runs(workdir: Path, seeds: int, part: str, participant: str = "") -> list[dict[str, Any]]:
    """The finished runs that bear on a participant. Baselines and pooled answers serve all three."""
    whose = "" if part in (*BASELINES, "pooled") else participant
    return [run for seed in range(seeds) if (run := tables.stored(workdir, trial_name(part, seed, whose)))]


def _final(run: dict[str, Any], participant: str) -> dict[str, float]:
    return [*run["curve"].values()][-1] if "curve" in run else run["scores"][participant]


def _cells(runs: list[dict[str, Any]], participant: str = "") -> list[object]:
    return [
        len(runs),
        *(tables.spread((_final(run, participant)[name] for run in runs), 2) for name in _MEASURES),
    ]


def _plot(workdir: Path, seeds: int, participant: str) -> tables.Plot:
    curves, levels = {}, {}
    for part, (label, *_) in _TABLE_1.items():
        runs = _runs(workdir, seeds, part, participant)
        if runs and part in BASELINES:
            levels[label] = float(np.mean([_final(run, participant)["hierarchy_purity"] for run in runs]))
        elif runs and part != "pooled":
            purities = [[scores["hierarchy_purity"] for scores in run["curve"].values()] for run in runs]
            curves[label] = list(map(int, runs[0]["curve"])), purities
    return tables.Plot(participant, "hierarchy purity (%)", curves, levels)


def summarise(workdir: Path, seeds: int, items: Callable[[str], Labelled]) -> list[str]:
    """Writes the figures of the finished trials, and returns the sections of the tables."""
    measures = [name.replace("_", " ") for name in _MEASURES]
    table_1 = [
        [label, number + 1, published[number], *_cells(runs, participant)]
        for part, (label, *published) in _TABLE_1.items()
        for number, participant in enumerate(PARTICIPANTS)
        if (runs := _runs(workdir, seeds, part, participant))
    ]
    others = [
        [name, *_cells(runs)] for name in ("shapes", "fashion_mnist") if (runs := _runs(workdir, seeds, name))
    ]
    if table_1:
        plots = [_plot(workdir, seeds, participant) for participant in PARTICIPANTS]
        tables.write_plots(workdir / "figure_11.png", plots, "simulated answers")
    first, second, third = PARTICIPANTS
    for figure, trial, name, concepts, levels in (
        ("5", trial_name("full", 0, first), "cifar10", [first], 4),
        ("6a", trial_name("full", 0, second), "cifar10", [second], 4),
        ("6b", trial_name("full", 0, third), "cifar10", [third], 4),
        ("7", trial_name("pooled", 0), "cifar10", PARTICIPANTS, 4),
        ("8", trial_name("shapes", 0), "shapes", ["shapes"], 4),
        ("9", trial_name("fashion_mnist", 0), "fashion_mnist", ["fashion_mnist"], 4),
        ("10", trial_name("fashion_mnist", 0), "fashion_mnist", ["fashion_mnist"], 6),
    ):
        if run := tables.stored(workdir, trial):
            labelled, tree = items(name), Tree.of(**run["tree"])
            assert labelled.classes is not None and labelled.items.images is not None
            shown = tree.depth < levels
            if figure == "10":  # The paper's finer groups of bags and sandals.
                wanted = tree.totals(np.isin(labelled.classes, ["bag", "sandal"]))
                shown &= (wanted > tree.sizes / 2) | (wanted > wanted[0] / 4)
            participants = [VirtualParticipant(each, labelled.classes) for each in concepts]
            tables.write_figure(
                workdir / f"figure_{figure}.png",
                tree_figure(tree, shown, labelled.items.images, participants),
            )
    sections = [_LEGEND]
    if table_1:
        sections += [
            "## CIFAR-10",
            tables.markdown_table(["method", "participant", "published", "seeds", *measures], table_1),
        ]
    if others:
        sections += ["## Other items", tables.markdown_table(["items", "seeds", *measures], others)]
    return sections
