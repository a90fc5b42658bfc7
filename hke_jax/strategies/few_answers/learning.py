"""Learning from answers: sample trees given the items' blocks, then infer blocks given the trees."""

import jax
import numpy as np
from jaxtyping import Bool, Float, PRNGKeyArray
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

from hke_jax.data.answers import Answers, Triplets
from hke_jax.strategies.base import host_rng
from hke_jax.strategies.few_answers import beliefs, blocks, membership, sampler
from hke_jax.strategies.few_answers.features import FeatureSpace
from hke_jax.strategies.few_answers.growth import grow_blocks
from hke_jax.strategies.few_answers.likelihood import evidence_table, likelihood_tables, looked_up
from hke_jax.strategies.few_answers.state import HEATS, Belief, Prepared, chain_count

_SWEEPS = 4
_KEPT_SWEEPS = 3
_FIRST_LAPSE = 0.05
# Bounds what one answer can do to the tree, even from a participant who seems never to lapse.
_LEAST_LAPSE = 0.03
_LEAST_STAGE = 100
# The log prior odds of one more concept. Single items have fewer answers each to pay for one.
_NODE_ODDS, _ITEMWISE_NODE_ODDS, _SHOWN_NODE_ODDS = -2.2, -1.5, -0.5
# The features' hold on the tree that is shown fades over this many answers a block.
_FADING_ANSWERS = 2.5
_SHOWN_SWEEPS = 5


def first_belief(key: PRNGKeyArray, items: Prepared) -> Belief:
    """The belief from the features alone."""
    rng, size = host_rng(key), items.inputs.size
    seeds = blocks.first_seeds(items.space, size, rng)
    capacity = blocks.capacity_for(seeds.max() + 1)
    layout = blocks.Layout.of(items.space, seeds, capacity)
    looks = membership.looks_of(items.space, seeds, layout)
    start = sampler.from_linkage(linkage(squareform(layout.distances), "average"))
    itemwise = seeds.max() + 1 == size
    prior = np.eye(size, capacity, dtype=np.float32) if itemwise else beliefs.normalized(looks)
    none = Answers.of([])
    belief = Belief(
        seeds=seeds,
        layout=layout,
        looks=looks,
        chains=jax.tree.map(lambda array: np.tile(array, (chain_count(capacity), 1)), start),
        depths=np.zeros(0),
        shown=np.zeros(0),
        prior=prior,
        posterior=prior,
        stray=np.zeros(size),
        sharpness=0.0 if items.space is None else membership.USUAL_SHARPNESS,
        lapse=_FIRST_LAPSE,
        learned=none.triplets,
        slots=none.triplets,
        certainty=np.zeros(0),
        forecasts=np.zeros(0),
    )
    return membership.infer_blocks(_sample_trees(rng, belief, none), items.space, none)


def forecast(
    belief: Belief, questions: Triplets, anchored: Bool[np.ndarray, " rows"]
) -> Float[np.ndarray, " rows"]:
    """The probability of each answer, given as `a, b, odd` or `anchor, near, far`."""
    likelihoods = likelihood_tables(belief.pairings(warm=True), belief.lapse, anchored)
    if belief.itemwise:
        return looked_up(likelihoods, belief.seeds[questions], anchored)
    own = belief.posterior[questions]
    return np.sum(beliefs.messages(likelihoods, own, anchored)[:, 0] * own[:, 0], axis=1)


def learn(key: PRNGKeyArray, belief: Belief, space: FeatureSpace | None, answers: Answers) -> Belief:
    """Learns many new answers in growing stages, which keeps the chains from freezing in a poor tree."""
    rng = host_rng(key)
    shared = min(len(belief.learned), answers.size)
    # Answers after one that was undone count as new.
    known = int(np.argmin(np.r_[np.all(belief.learned[:shared] == answers.triplets[:shared], axis=1), False]))
    while True:
        end = min(known + max(_LEAST_STAGE, known // 5), answers.size)
        stage, new = answers.take(slice(end)), answers.take(slice(known, end))
        slots, certainty = membership.likeliest_blocks(belief.posterior[new.triplets], belief.same_leaf)
        belief = belief._replace(
            learned=stage.triplets,
            slots=np.r_[belief.slots[:known], slots],
            certainty=np.r_[belief.certainty[:known], certainty],
            forecasts=np.r_[belief.forecasts[:known], forecast(belief, new.triplets, new.anchored)],
        )
        belief = membership.infer_blocks(_sample_trees(rng, belief, stage), space, stage)
        if (grown := grow_blocks(belief, space)) is not belief:
            belief = membership.infer_blocks(_sample_trees(rng, grown, stage), space, stage)
        if (known := end) == answers.size:
            return belief


def _sample_trees(rng: np.random.Generator, belief: Belief, answers: Answers) -> Belief:
    trust = belief.certainty * (1 - belief.lapses(answers, _LEAST_LAPSE))
    table = evidence_table(belief.slots, answers.anchored, trust, belief.capacity) + belief.layout.prior
    odds = _ITEMWISE_NODE_ODDS if belief.itemwise else _NODE_ODDS
    chains, samples = belief.chains, []
    heats = np.repeat(HEATS, len(chains.parent) // len(HEATS))
    for _ in range(_SWEEPS):
        chains, depths, fits = jax.device_get(sampler.sweep(_key(rng), chains, table, heats, odds))
        order = sampler.exchange(rng, fits, heats)
        chains = sampler.Trees(chains.parent[order], chains.real[order])
        samples.append(depths[order].reshape(len(HEATS), -1, *depths.shape[1:]))
    belief = belief._replace(chains=chains, depths=np.concatenate(samples[-_KEPT_SWEEPS:], axis=1))
    # Questions are best chosen under a weak prior, but the first trees are best shown under a strong one.
    pull = np.exp(-((answers.size / (_FADING_ANSWERS * np.count_nonzero(belief.layout.sizes))) ** 2))
    if pull < 0.02:
        return belief._replace(shown=belief.cold_samples)
    table += np.float32(pull) * belief.layout.strong_prior
    for _ in range(_SHOWN_SWEEPS):
        chains, depths, _ = sampler.sweep(_key(rng), chains, table, np.ones_like(heats), _SHOWN_NODE_ODDS)
    return belief._replace(shown=np.asarray(depths))


def _key(rng: np.random.Generator) -> PRNGKeyArray:
    return jax.random.key(rng.integers(2**31))
