"""One seed on one set of people's answers, through the same `Study` and settings as `hke fit`."""

import collections
import itertools
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from hke_jax.experiments import peer
from hke_jax.experiments.human_data import Split
from hke_jax.experiments.trials import scratch_study
from hke_jax.hierarchy.builders import average_linkage_tree
from hke_jax.hierarchy.measures import scores
from hke_jax.hierarchy.tree import Tree
from hke_jax.participants.replayed import ReplayedParticipant
from hke_jax.screens.answers import Answers, ForcedKind
from hke_jax.study.importing import import_answers
from hke_jax.study.learning.held_out import credit
from hke_jax.study.study import Study

Result = dict[str, Any]

_BINS = 10
_ROUND = 50
_POOL = 16_384
_EXAMPLES = 5
_ESTIMATORS, _DIMENSIONS = ("SOE", "STE", "TSTE", "CKL", "GNMDS"), (5, 12)
_MOST_FOR_CHOOSING = 10_000


def _kind(answers: Answers) -> ForcedKind:
    return "anchored" if answers.anchored.all() else "odd_one_out"


def _predicted(study: Study, test: Answers, participant: str | None = None) -> Float[np.ndarray, "rows 3"]:
    """The options are shuffled for asking, so that their order cannot give the answer away."""
    order, first = np.tile(np.arange(3), (test.size, 1)), int(test.anchored.all())
    order[:, first:] = np.random.default_rng(0).permuted(order[:, first:], axis=1)
    probabilities = study.predict(np.take_along_axis(test.triplets, order, axis=1), participant, _kind(test))
    return np.take_along_axis(probabilities, order.argsort(axis=1), axis=1)


def _scores(probabilities: Float[np.ndarray, "rows 3"], test: Answers) -> Result:
    """`bins` has, for each tenth of probability: the options, their summed forecast, and those chosen."""
    first = int(test.anchored.all())
    chosen = np.broadcast_to(np.arange(3) == 2 - first, probabilities.shape)[:, first:].ravel()
    forecast = probabilities[:, first:].ravel()
    bins = np.minimum(forecast * _BINS, _BINS - 1).astype(int)
    return {
        "accuracy": float(100 * credit(probabilities, 2 - first).mean()),
        "bins": [np.bincount(bins, weights, _BINS).tolist() for weights in (None, forecast, chosen)],
    }


def _tree_scores(tree: Tree, split: Split) -> Result:
    """Among the items that have a category."""
    has_one = np.array(split.categories) != ""
    levels = (np.array(level)[has_one] for level in (split.families, split.categories) if level is not None)
    groups = [np.flatnonzero(level == name) for level in levels for name in np.unique(level)]
    found = Tree.of(tree.parent, tree.node_of_item[has_one])
    return scores(found, Tree.from_groups(has_one.sum(), groups)) | {"leaves": int(tree.is_leaf.sum())}


def _outline(tree: Tree, names: Sequence[str], categories: Sequence[str]) -> str:
    """Each node with its commonest category, and each leaf with its surest items."""
    captions = []
    for node, children in enumerate(tree.children):
        members = tree.items_under(node)
        common = collections.Counter(categories[item] for item in members if categories[item]).most_common(1)
        surest = members[np.argsort(-tree.confidence[members], kind="stable")[: 0 if children else _EXAMPLES]]
        share = [f"[{name} {count / len(members):.0%}]" for name, count in common]
        captions.append(" ".join([*share, ", ".join(names[item] for item in surest)]))
    return tree.text(captions)


def fit_trial(split: Split, seed: int, by_person: bool = False) -> Result:
    """Learns all training answers, without features, and predicts any test answers."""
    with scratch_study(len(split.train.item_names), "default", seed) as study:
        import_answers(study, split.train)
        started = time.process_time()
        study.tree()
        result: Result = {"cpu_seconds": time.process_time() - started}
        if split.test.size:
            result |= _scores(_predicted(study, split.test), split.test)
        if by_person:
            probabilities = np.zeros((split.test.size, 3))
            for number in np.unique(split.test.participant):
                theirs = split.test.participant == number
                probabilities[theirs] = _predicted(
                    study, split.test.take(theirs), split.train.participants[number]
                )
            result["by_person"] = _scores(probabilities, split.test)
        elif split.categories is not None:
            trees = {
                "the study's": study.tree(),
                "average linkage on its embedding": average_linkage_tree(study.embed(), "cosine"),
                "no split": Tree.from_groups(len(split.categories), []),
            }
            result["trees"] = {name: _tree_scores(tree, split) for name, tree in trees.items()}
            result["outline"] = _outline(study.tree(), split.train.item_names, split.categories)
        return result


def replay_trial(split: Split, seed: int, with_features: bool, budget: int) -> Result:
    """The default strategy's `budget` questions, beside as many random ones and twice as many."""
    recorded, kind = split.train.answers, _kind(split.test)
    participant, rng = ReplayedParticipant(recorded.triplets, kind), np.random.default_rng(seed)

    def answer(study: Study, questions: np.ndarray) -> None:
        study.tell(questions, participant.answer(questions, rng), kind=kind, source="imported")

    items, result = split.features if with_features else len(split.train.item_names), {}
    with scratch_study(items, "default", seed) as study:
        while (missing := budget - len(study.answers(kind=kind))) > 0:
            # The strategy looks at no more candidates than this, and a smaller pool is quicker to check.
            pool = rng.choice(participant.questions, min(_POOL, len(participant.questions)), replace=False)
            answer(study, study.ask(min(missing, _ROUND), kind=kind, pool=pool))
        result["chosen"] = _scores(_predicted(study, split.test), split.test)
    with scratch_study(items, "default", seed) as study:
        drawn = rng.permutation(participant.questions)
        for name, questions in (("random", drawn[:budget]), ("twice_random", drawn[budget : 2 * budget])):
            answer(study, questions)
            result[name] = _scores(_predicted(study, split.test), split.test)
    return result


def choose_peer(train: Answers, items: int) -> Result:
    """cblearn's best estimator and dimension, by a fifth of a sample of the training answers."""
    sample = train.take(np.random.default_rng(0).permutation(train.size)[:_MOST_FOR_CHOOSING])
    held_out, rest = sample.take(slice(sample.size // 5)), sample.take(slice(sample.size // 5, None))
    jobs = [peer.Job(rest, items, *choice) for choice in itertools.product(_ESTIMATORS, _DIMENSIONS)]
    fits = peer.fit_with_cblearn(jobs)
    best = jobs[np.argmax([fitted.accuracy(held_out) for fitted in fits])]
    return {"estimator": best.estimator, "dimension": best.dimension}


def peer_trial(train: Answers, test: Answers, items: int, choice: Result, seed: int) -> Result:
    [fitted] = peer.fit_with_cblearn([peer.Job(train, items, seed=seed, **choice)])
    return choice | {"accuracy": fitted.accuracy(test), "cpu_seconds": fitted.cpu_seconds}
