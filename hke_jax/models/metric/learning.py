"""The learner of Yin et al.: train an encoder on the answers, then cut a tree from its embedding."""

from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import numpy as np
from jaxtyping import Float, Int, PRNGKeyArray, Shaped

from hke_jax.config import Config
from hke_jax.core.margins import adaptive_margin
from hke_jax.data.inputs import Inputs
from hke_jax.hierarchy.builders import configured_tree, divisive_tree
from hke_jax.hierarchy.tree import Tree
from hke_jax.models.metric.encoder import Encoder, Variables
from hke_jax.models.metric.fit import Recipe, fit
from hke_jax.models.padding import bucket
from hke_jax.models.strategy import Evidence, Request, Strategy
from hke_jax.screens.answers import Triplets

_adaptive_margin = jax.jit(adaptive_margin, static_argnames="squared")


class EncodedItems(NamedTuple):
    encoder: Encoder
    values: Shaped[np.ndarray, "items ..."]


class MetricState(NamedTuple):
    """The encoder, its embedding, and the coarse tree that guides questions and margins."""

    variables: Variables
    embeddings: Float[np.ndarray, "items dim"]
    parent: Int[np.ndarray, " nodes"]
    node_of_item: Int[np.ndarray, " items"]

    @property
    def guide(self) -> Tree:
        return Tree.of(self.parent, self.node_of_item)


def answer_margins(
    config: Config, tree: Tree, embeddings: Float[np.ndarray, "items dim"], triplets: Triplets
) -> Float[np.ndarray, " rows"]:
    """The adaptive margin of each answer's node: the lowest that holds its three items."""
    children = np.full((bucket(len(tree.parent)), bucket(max(map(len, tree.children)), least=4)), -1)
    for node, below in enumerate(tree.children):
        children[node, : len(below)] = below
    centroids = tree.totals(embeddings) / tree.sizes[:, None]
    margins = _adaptive_margin(
        centroids[children], children >= 0, config.margin, config.margin_gain, config.squared
    )
    a, b, c = tree.node_of_item[triplets.T]
    return np.asarray(margins)[tree.common_node(tree.common_node(a, b), c)]


def metric_learning(
    config: Config,
    module: nn.Module | None,
    propose: Callable[[PRNGKeyArray, MetricState, Evidence, Request], Triplets],
    asks_by_node: bool,
) -> Strategy:
    """A strategy that learns this way, and asks as `propose` does."""

    def prepare(key: PRNGKeyArray, inputs: Inputs) -> EncodedItems:
        encoder = Encoder.build(config, inputs, module)
        return EncodedItems(encoder, encoder.values(inputs))

    def init(key: PRNGKeyArray, items: EncodedItems) -> MetricState:
        variables = items.encoder.init(key, items.values)
        embeddings = items.encoder.embed(variables, items.values)
        return MetricState(variables, embeddings, np.array([-1]), np.zeros(len(embeddings), int))

    def update(key: PRNGKeyArray, state: MetricState, evidence: Evidence) -> MetricState:
        (encoder, values), answers = evidence.items, evidence.answers
        margins = answer_margins(config, state.guide, state.embeddings, answers.triplets)
        variables = fit(key, encoder.module, state.variables, values, answers, margins, Recipe.of(config))
        embeddings = encoder.embed(variables, values)
        if not (asks_by_node or config.margin_gain):
            return state._replace(variables=variables, embeddings=embeddings)
        guide = divisive_tree(embeddings, config.ask_silhouette, max_depth=config.proposal_levels)
        return MetricState(variables, embeddings, guide.parent, guide.node_of_item)

    def tree(state: MetricState, evidence: Evidence) -> Tree:
        return configured_tree(config, state.embeddings)

    def embed(state: MetricState, evidence: Evidence, new: Inputs | None) -> Float[np.ndarray, "items dim"]:
        return state.embeddings if new is None else evidence.items.encoder.embed_new(state.variables, new)

    return Strategy(init, update, propose, tree, embed, prepare=prepare)
