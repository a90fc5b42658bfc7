"""Four sets' texts as one large collection, labelled with fixed features by a study and by the rival."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from benchmarks.measure import alone
from hke_jax.experiments.tables import markdown_table, spread

if TYPE_CHECKING:
    from hke_jax.experiments.tasks import Task

_SETS, _MINUTES, _SEEDS = ("banking77", "clinc150", "mtop", "stackexchange"), (15, 30, 60, 120), 3


def _collection(data: Path) -> "Task":
    from hke_jax.data.labels import load_labelled
    from hke_jax.encoders import language, sentence
    from hke_jax.experiments.tasks import Sample, Task

    label_of_text: dict[str, str] = {}
    for name in _SETS:
        for table in sorted((data / name).glob("*items.csv")):
            items, labels, _ = load_labelled(table)
            label_of_text.update(zip(items.texts, (f"{name} {each}" for each in labels), strict=True))
    texts, classes = list(label_of_text), np.array(list(label_of_text.values()))
    sample = Sample(sentence.encode(language.ENGLISH, texts), classes)
    return Task(sample, np.unique(classes).tolist(), texts=texts)


def _ours(task: "Task", seed: int) -> list[tuple[float, float, int]]:
    """The label accuracy, the mean confidence and the number of leaves at each time."""
    from hke_jax import Config, label_accuracy
    from hke_jax.experiments.minutes import screen_rounds
    from hke_jax.experiments.trials import task_simulation

    with task_simulation(task, Config(minutes=_MINUTES[-1], adapt=False), seed) as simulation:
        trees = (simulation.study.tree() for each in screen_rounds(simulation) if each.mark in _MINUTES)
        truth = simulation.participant.tree
        return [
            (label_accuracy(tree, truth), 100 * tree.confidence.mean(), tree.is_leaf.sum()) for tree in trees
        ]


def _rivals(task: "Task") -> list[str]:
    """Its first clusters need the distance between every two items, and those alone fill 6.6 GB."""
    from hke_jax.experiments.many_concepts_trials import ManyConceptsTrial, run_simulated

    curve = run_simulated(ManyConceptsTrial("pooled", "rival", _MINUTES[-1], 0), task)["curve"]
    return [f"{point['label_accuracy']:.1f}" for point in curve if point["minutes"] in _MINUTES]


def run(data: str | None) -> str:
    if data is None or not all(Path(data, name).is_dir() for name in _SETS):
        return f"The part `pooled` needs {', '.join(_SETS)} in --data."
    task = alone(_collection, Path(data))
    rivals = alone(_rivals, task)
    ours = np.transpose([alone(_ours, task, seed) for seed in range(_SEEDS)])
    names = ("label accuracy", "mean confidence", "leaves")
    rows = [[name, *map(spread, figure)] for name, figure in zip(names, ours, strict=True)]
    title = f"{len(task.texts):,} texts in {len(task.concepts)} classes"
    return markdown_table(
        [title, *(f"{each} minutes" for each in _MINUTES)],
        [*rows, ["the rival's label accuracy", *rivals]],
    )
