"""What people said of a tree's items, as lessons for an encoder. What a model only inferred is none."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from hke_jax.adapting.lessons import Lessons
from hke_jax.hierarchy.tree import Tree
from hke_jax.screens.evidence import ScreenAnswers
from hke_jax.study.curation.curated import CuratedTree
from hke_jax.study.curation.judgements import last_checks
from hke_jax.study.curation.stated_groups import Said, nodes_of

_MOST_EXAMPLES = 8192
# Lying under the right parent counts for this much of lying in the right node.
_PARENT_WEIGHT = 0.25

Nodes = Int[np.ndarray, " rows"]


class Teaching(NamedTuple):
    """The examples of `lessons` are these rows of the model's inputs, and then these names."""

    rows: Int[np.ndarray, " examples"]
    names: list[str]
    lessons: Lessons


def _refused(checks: ScreenAnswers, said_in: Nodes) -> Nodes:
    """For each item, the node out of which it was last marked, or the root."""
    checks, refused = checks.take((checks.examples > 0) & ~checks.marked[:, 0]), np.zeros_like(said_in)
    check, position = np.nonzero(checks.marked)
    refused[checks.items[check, position]] = said_in[checks.items[check, 0]]
    return refused


def teaching(curated: CuratedTree, with_names: bool, rng: np.random.Generator) -> Teaching:
    model, tree, stated = curated.model, curated.tree, curated.stated
    known, evidence = model.scope.item_of_row, model.evidence
    is_in_use, shown_in = ~curated.left_out[known], tree.node_of_item[known]
    _, belongs = last_checks(Tree.of(tree.parent, shown_in), evidence.screens)
    is_put = stated.said[known] > Said.NOTHING
    put_in = nodes_of(tree.id, np.where(is_put, stated.home[known], tree.id[0]))
    said_in = is_in_use * np.select([is_put, belongs], [put_in, shown_in])
    refused = _refused(evidence.screens, said_in) * is_in_use
    answers = evidence.answers.take(~evidence.answers.implied & is_in_use[evidence.answers.triplets].all(1))

    is_example = (said_in > 0) | (refused > 0) | np.isin(np.arange(len(known)), answers.triplets)
    rows = np.sort(rng.permutation(np.flatnonzero(is_example))[:_MOST_EXAMPLES])
    answers = answers.take(np.isin(answers.triplets, rows).all(axis=1))
    is_used = np.isin(np.arange(len(tree.parent)), said_in[rows][said_in[rows] > 0])
    classes = np.flatnonzero(is_used & (tree.sum_up(is_used.astype(int)) == 1))
    named = [node for node in classes.tolist() if with_names and node in curated.node_names]
    nodes = np.r_[said_in[rows], named].astype(int)
    outside = np.r_[refused[rows], np.zeros(len(named), int)]

    # The sets are the classes under each node, and then those that are not.
    under = tree.sum_up(np.equal.outer(np.arange(len(tree.parent)), classes).astype(np.int8)) > 0
    sets, parents = np.r_[under, ~under], tree.parent[nodes].clip(0)
    claims = np.c_[np.where((nodes == 0) & (outside > 0), len(under) + outside, nodes), parents]
    claims *= sets.any(axis=1)[claims]
    sure = np.r_[np.nan_to_num(tree.confidence[known][rows], nan=1), np.ones(len(named))]
    above = _PARENT_WEIGHT * sure * np.nan_to_num(tree.support[parents], nan=1)
    weights = np.c_[np.where(nodes > 0, sure, 1), above] * (claims > 0)
    class_of_node = np.full(len(under), -1)
    class_of_node[classes] = np.arange(len(classes))
    # Under a broad label, the class in which an item is shown stands in.
    home = np.maximum(class_of_node[nodes], class_of_node[np.r_[shown_in[rows], named].astype(int)])
    lessons = Lessons(
        np.where(nodes > 0, home, -1),
        sets,
        claims,
        weights.astype(np.float32),
        answers._replace(triplets=np.searchsorted(rows, answers.triplets)),
    )
    return Teaching(
        model.scope.places(known[rows]),
        [curated.node_names[node].replace("_", " ") for node in named],
        lessons,
    )
