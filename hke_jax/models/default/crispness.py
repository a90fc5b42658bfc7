"""Whether answers are plainly graded, by the smooth model alone, which costs far less than that of concepts.

The smooth model's own trees stand in for the concepts. They are scored on the very answers that made them,
and the smooth model on answers left out, so the comparison favours the concepts.
"""

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.special import xlogy

from hke_jax.hierarchy.tree import Tree
from hke_jax.models.features import Prepared
from hke_jax.models.smooth.posterior import sampled_probabilities
from hke_jax.models.smooth.state import Smooth, coordinates
from hke_jax.models.smooth.tree import smooth_tree
from hke_jax.screens.answers import Answers

_LEAST_GAPS = (2.0, 6.0, 18.0)


def _rule_fit(agrees: Bool[np.ndarray, " rows"], options: Int[np.ndarray, " rows"]) -> float:
    """The log-likelihood of answers that follow a rule as often as these do, and are otherwise random."""
    hits, misses = agrees.sum(), np.sum(~agrees)
    counts = np.array([hits, misses])
    return float(xlogy(counts, counts / max(len(agrees), 1)).sum() - np.log(options[~agrees] - 1).sum())


def _crisp_fit(tree: Tree, answers: Answers, apparent_odd: Int[np.ndarray, " rows"]) -> float:
    """The log-likelihood if the tree decides, but for lapses, and its ties go by appearance or by chance."""
    depths, options = tree.pair_depths(answers.triplets), 3 - answers.anchored
    depths[answers.anchored, 0] = depths[answers.anchored, 1:].min(axis=1)
    tied, odd = np.ptp(depths, axis=1) == 0, depths.argmax(axis=1)
    # An answer's last item is the one left out, and `apparent_odd` is -1 with no features.
    by_appearance, guessed = tied & (apparent_odd >= 0), tied & (apparent_odd < 0)
    return (
        _rule_fit(odd[~tied] == 2, options[~tied])
        + _rule_fit(apparent_odd[by_appearance] == 2, options[by_appearance])
        - np.log(options[guessed]).sum()
    )


def _left_out(smooth: Smooth, answers: Answers) -> Float[np.ndarray, " rows"]:
    """Each answer's probability given the others: its harmonic mean over the samples."""
    chunks = sampled_probabilities(smooth.posterior, answers.triplets, answers.anchored)
    return np.concatenate([1 / np.mean(1 / chunk[:, 0], axis=0) for chunk in chunks])


def lead_over_trees(smooth: Smooth, items: Prepared, answers: Answers) -> float:
    """The smooth model's log score less that of the best of its trees. It must have learned these answers."""
    points, samples = coordinates(smooth.posterior), np.asarray(smooth.posterior.samples.points)
    apparent_odd = items.odd_by_appearance(answers.triplets, answers.anchored)
    trees = (smooth_tree(points, samples, np.unique(answers.triplets), gap) for gap in _LEAST_GAPS)
    best = max(_crisp_fit(tree, answers, apparent_odd) for tree in trees)
    return float(np.log(_left_out(smooth, answers)).sum() - best)
