"""Inferring each item's block, given the sampled trees."""

import numpy as np
from jaxtyping import Float
from scipy.special import expit, logsumexp

from hke_jax.data.answers import Answers, Triplets
from hke_jax.strategies.few_answers import beliefs
from hke_jax.strategies.few_answers.beliefs import Beliefs, Propagation
from hke_jax.strategies.few_answers.blocks import Layout, Seeds
from hke_jax.strategies.few_answers.features import FeatureSpace, Points, leave_one_out
from hke_jax.strategies.few_answers.likelihood import estimate_lapse, likelihood_tables, looked_up
from hke_jax.strategies.few_answers.state import Belief

USUAL_SHARPNESS = 4.0
_SHARPNESSES = np.array([0.0, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0, 4.5])
_DAMPINGS = (0.0, 0.3, 0.3, 0.3)
# The prior odds that an item fits no block, with features and without.
_STRAY_ODDS, _FEATURELESS_STRAY_ODDS = 0.002, 0.05
_TYPICAL_HOLD, _LONE_HOLD = 2.0, 1e4


def one_hot(seeds: Seeds, layout: Layout) -> Beliefs:
    return (seeds[:, None] == np.arange(len(layout.sizes))).astype(np.float32)


def _sharpened(scores: Beliefs, layout: Layout) -> Beliefs:
    return (np.maximum(scores, 0) + 0.03) ** 4 * (layout.sizes > 0)


def looks_of(space: FeatureSpace | None, seeds: Seeds, layout: Layout) -> Beliefs:
    """How much each item looks like each block's seeds."""
    own = one_hot(seeds, layout)
    scores = 0 if space is None else np.asarray(leave_one_out(space.smoother, own))
    return _sharpened(scores + 0.3 * own, layout)


def unseen_beliefs(belief: Belief, space: FeatureSpace, points: Points) -> Beliefs:
    """The blocks of items that the study never saw."""
    basis, new = np.asarray(space.smoother.basis), space.basis_of(points)
    scores = new @ (basis.T @ belief.posterior)
    looks = _sharpened(new @ (basis.T @ one_hot(belief.seeds, belief.layout)), belief.layout)
    return np.asarray(beliefs.feature_prior(scores, looks, belief.same_leaf, float(belief.sharpness)))


def likeliest_blocks(
    cavities: Float[np.ndarray, "rows 3 blocks"], same_leaf: Float[np.ndarray, "blocks blocks"]
) -> tuple[Triplets, Float[np.ndarray, " rows"]]:
    """The blocks of each answer's items, and the probability that all three are right."""
    of_leaf = cavities @ same_leaf
    slots = np.argmax(cavities * of_leaf, axis=2)
    # A doubt between two blocks of one leaf matters only to the hypothesis that they differ.
    sureness = np.take_along_axis(cavities + of_leaf, slots[..., None], axis=2)[..., 0] / 2
    return slots, np.minimum(sureness, 1).prod(axis=1)


def _scores(belief: Belief, space: FeatureSpace | None) -> Beliefs:
    """Each item's block as the beliefs about its neighbours predict it."""
    if space is None:
        return np.zeros_like(belief.looks)
    targets = beliefs.normalized(belief.posterior * (belief.posterior @ belief.same_leaf))
    return np.asarray(leave_one_out(space.smoother, targets))


def _prior(belief: Belief, scores: Beliefs, sharpness: float) -> Beliefs:
    prior = np.array(beliefs.feature_prior(scores, belief.looks, belief.same_leaf, float(sharpness)))
    # A block is what its most typical seed is. Without that hold, a small block would drain away.
    used = np.flatnonzero(belief.layout.sizes)
    typical = np.argmax(np.where(belief.seeds[:, None] == used, belief.looks[:, used], -1), axis=0)
    hold = np.where(belief.layout.sizes[used] == 1, _LONE_HOLD, _TYPICAL_HOLD)
    prior[typical, used] += hold
    prior[typical] /= 1 + hold[:, None]
    return prior


def _fit_sharpness(belief: Belief, scores: Beliefs, evidence: Beliefs) -> float:
    """The sharpness under which the features best foretell the items' own answers."""
    asked = np.flatnonzero(evidence.any(axis=1) & (belief.layout.sizes[belief.seeds] > 1))
    priors = beliefs.feature_priors(scores, belief.looks, belief.same_leaf, asked, _SHARPNESSES)
    fits = np.log(np.sum(priors * beliefs.exp_normalized(evidence[asked]), axis=2)).sum(axis=1)
    return float(beliefs.exp_normalized(fits - (_SHARPNESSES - USUAL_SHARPNESS) ** 2 / 2) @ _SHARPNESSES)


def _posterior(prior: Beliefs, flow: Propagation) -> Beliefs:
    return beliefs.exp_normalized(np.log(prior + 1e-30) + flow.evidence)


def infer_blocks(belief: Belief, space: FeatureSpace | None, answers: Answers) -> Belief:
    """The belief with its items' blocks, and the lapse rate, brought up to date."""
    likelihoods = likelihood_tables(belief.pairings(warm=True), 0.0, answers.anchored)
    if belief.itemwise:
        lift = looked_up(likelihoods, belief.seeds[answers.triplets], answers.anchored) * (
            3 - answers.anchored
        )
        return belief._replace(lapse=estimate_lapse(np.maximum(lift[~answers.implied], 0)))
    prior = _prior(belief, _scores(belief, space), belief.sharpness)
    flow = beliefs.no_messages(answers, *prior.shape)
    for damping in _DAMPINGS:
        flow = beliefs.propagate(flow, prior, answers, likelihoods, belief.lapses(answers), damping)
    scores = _scores(belief._replace(posterior=_posterior(prior, flow)), space)
    sharpness = belief.sharpness if space is None else _fit_sharpness(belief, scores, flow.evidence)
    prior = _prior(belief, scores, sharpness)
    slots, certainty = likeliest_blocks(flow.cavities(prior, answers), belief.same_leaf)
    stray_odds = _FEATURELESS_STRAY_ODDS if space is None else _STRAY_ODDS
    return belief._replace(
        prior=prior,
        posterior=_posterior(prior, flow),
        stray=expit(np.log(stray_odds) - logsumexp(flow.evidence, b=prior, axis=1)),
        sharpness=sharpness,
        slots=slots,
        certainty=certainty,
        lapse=estimate_lapse(flow.lift[~answers.implied]),
    )
