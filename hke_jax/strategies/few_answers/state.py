"""The strategy's state, and what is read off it."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from hke_jax.data.answers import Answers
from hke_jax.data.inputs import Inputs
from hke_jax.strategies.few_answers.blocks import Layout, Seeds
from hke_jax.strategies.few_answers.features import FeatureSpace
from hke_jax.strategies.few_answers.likelihood import pairing_probabilities
from hke_jax.strategies.few_answers.sampler import Trees

# Chains run at these heats, as many at each. The cold ones sample the posterior. The warm ones mix faster,
# and keep unlikely trees in view, so that a node that won by luck is still put to the test.
HEATS = np.array([1.0, 1.0, 1.8, 3.2], np.float32)
_HEAT_WEIGHTS = np.array([1.0, 1.0, 0.3, 0.1], np.float32)
_CORRECTION_LAPSE = 1e-3


def chain_count(capacity: int) -> int:
    """Fewer for more blocks, whose sweeps cost more."""
    return len(HEATS) * (4 if capacity <= 32 else 2 if capacity <= 64 else 1)


class Belief(NamedTuple):
    """All that the strategy has learned.

    Attributes:
        seeds, layout: the blocks.
        looks: how much each item looks like each block's seeds.
        chains: the sampler's trees, by rising heat.
        depths: the pair depths of recent samples at each heat.
        shown: the samples from which the tree is read.
        prior: each item's block, before its own answers.
        posterior: the same, after them.
        stray: each item's probability of fitting no block.
        sharpness: how far the features deserve to be trusted.
        lapse: the share of answers that are given at random.
        learned: the answers learned from.
        slots, certainty: their items' likeliest blocks and those blocks' probability, from the other answers.
        forecasts: the probability given to each answer before it was learned.
    """

    seeds: Seeds
    layout: Layout
    looks: Float[np.ndarray, "items blocks"]
    chains: Trees
    depths: Float[np.ndarray, "heats samples blocks blocks"]
    shown: Float[np.ndarray, "samples blocks blocks"]
    prior: Float[np.ndarray, "items blocks"]
    posterior: Float[np.ndarray, "items blocks"]
    stray: Float[np.ndarray, " items"]
    sharpness: float
    lapse: float
    learned: Int[np.ndarray, "rows 3"]
    slots: Int[np.ndarray, "rows 3"]
    certainty: Float[np.ndarray, " rows"]
    forecasts: Float[np.ndarray, " rows"]

    @property
    def capacity(self) -> int:
        return len(self.layout.sizes)

    @property
    def itemwise(self) -> bool:
        """Whether every item is a block of its own, and so needs no belief about its block."""
        return bool(np.count_nonzero(self.layout.sizes) == len(self.seeds))

    @property
    def samples(self) -> Float[np.ndarray, "samples blocks blocks"]:
        return self.depths.reshape(-1, self.capacity, self.capacity)

    @property
    def cold_samples(self) -> Float[np.ndarray, "samples blocks blocks"]:
        return self.depths[HEATS == 1].reshape(-1, self.capacity, self.capacity)

    def sample_weights(self, warm: bool) -> Float[np.ndarray, " samples"]:
        """Weights of `samples`: the posterior's, or with the warm chains too."""
        weights = np.repeat(_HEAT_WEIGHTS * (warm | (HEATS == 1)), self.depths.shape[1])
        return weights / weights.sum()

    def pairings(self, warm: bool) -> Float[np.ndarray, "blocks blocks blocks"]:
        return np.asarray(pairing_probabilities(self.samples, self.sample_weights(warm)))

    def lapses(self, answers: Answers, least: float = 0.0) -> Float[np.ndarray, " rows"]:
        """Each answer's probability of being a lapse."""
        return np.where(answers.implied, _CORRECTION_LAPSE, max(self.lapse, least))

    @property
    def same_leaf(self) -> Float[np.ndarray, "blocks blocks"]:
        """The probability that no concept separates two blocks."""
        samples = self.cold_samples
        own = np.einsum("saa->sa", samples)
        return ((samples == own[:, :, None]) & (samples == own[:, None, :])).astype(np.float32).mean(axis=0)


class Prepared(NamedTuple):
    inputs: Inputs
    space: FeatureSpace | None
