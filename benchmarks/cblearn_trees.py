"""cblearn's t-STE with Ward linkage on the CIFAR tasks of the few-answers table, from random questions.

    python benchmarks/cblearn_trees.py DATA [SEEDS]

`cblearn_fit.py` says how to set cblearn up. t-STE sees no features, so an item in no answer lies anywhere.
"""

import itertools
import sys
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import linkage, to_tree

from hke_jax import Tree, VirtualParticipant
from hke_jax.experiments import peer
from hke_jax.experiments.tables import markdown_table, spread
from hke_jax.experiments.tasks import load_task
from hke_jax.hierarchy.measures import scores
from hke_jax.models.sampling import draw_triplets
from hke_jax.screens.answers import Answers, in_answer_order

TASKS = [f"cifar10_{name}" for name in ("p1", "p2", "p3", "habitat", "scrambled")]
BUDGETS = (200, 400, 1000)
DIMENSION = 5


def ward_tree(points: np.ndarray) -> Tree:
    _, nodes = to_tree(linkage(points, "ward"), rd=True)
    return Tree.from_groups(len(points), [np.array(node.pre_order()) for node in nodes[len(points) : -1]])


def row(name: str, data: Path, seeds: int) -> list[str]:
    task = load_task(name, 0, data, quick=False)
    participant, size = VirtualParticipant(task.concepts, task.sample.classes), len(task.sample.classes)
    jobs = []
    for budget, seed in itertools.product(BUDGETS, range(seeds)):
        rng = np.random.default_rng(seed)
        questions = draw_triplets(rng, np.arange(size), budget)
        answers = Answers.of(in_answer_order(questions, participant.answer(questions, rng), False))
        jobs.append(peer.Job(answers, size, "TSTE", DIMENSION, seed))
    found = [scores(ward_tree(fitted.points), participant.tree) for fitted in peer.fit_with_cblearn(jobs)]
    by_budget = [found[start : start + seeds] for start in range(0, len(found), seeds)]
    return [name, *(" / ".join(spread(run[key] for run in runs) for key in runs[0]) for runs in by_budget)]


def main(data: str, seeds: str = "5") -> None:
    if not peer.is_available():
        print(peer.ABSENT)
        return
    print("Hierarchy purity / class purity / node F1 in percent, from simulated answers.\n")
    print(markdown_table(["task", *map(str, BUDGETS)], [row(name, Path(data), int(seeds)) for name in TASKS]))


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
