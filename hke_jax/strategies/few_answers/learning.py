"""Learning from answers: sample trees given the items' blocks, then infer blocks given the trees."""

import jax
import numpy as np
from jaxtyping import Float, PRNGKeyArray
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform
from scipy.special import expit, logsumexp

from hke_jax.data.answers import Answers, Triplets
from hke_jax.strategies.base import host_rng
from hke_jax.strategies.few_answers import beliefs, blocks, sampler
from hke_jax.strategies.few_answers.beliefs import Beliefs, Propagation
from hke_jax.strategies.few_answers.features import FeatureSpace, Points, leave_one_out
from hke_jax.strategies.few_answers.knobs import K
from hke_jax.strategies.few_answers.likelihood import answer_probabilities, estimate_lapse, evidence_table
from hke_jax.strategies.few_answers.state import HEATS, Belief, Prepared

_KEPT_SWEEPS = 3
_FIRST_LAPSE = 0.05
_CORRECTION_LAPSE = 1e-3
_LEAST_STAGE = 100
_MOST_BIRTHS = 4


def _looks(space: FeatureSpace | None, seeds: blocks.Seeds, layout: blocks.Layout) -> Beliefs:
    own = (seeds[:, None] == np.arange(len(layout.sizes))).astype(np.float32)
    scores = 0 if space is None else np.asarray(leave_one_out(space.smoother, own))
    return _sharpened(scores + 0.3 * own, layout)


def _sharpened(scores: Beliefs, layout: blocks.Layout) -> Beliefs:
    return (np.maximum(scores, 0) + 0.03) ** 4 * (layout.sizes > 0)


def unseen_beliefs(belief: Belief, space: FeatureSpace, points: Points) -> Beliefs:
    """The blocks of items that the study never saw."""
    own = (belief.seeds[:, None] == np.arange(belief.capacity)).astype(np.float32)
    basis, new = np.asarray(space.smoother.basis), space.basis_of(points)
    scores, looks = new @ (basis.T @ belief.posterior), _sharpened(new @ (basis.T @ own), belief.layout)
    return np.asarray(beliefs.feature_prior(scores, looks, belief.same_leaf, float(belief.sharpness), K.tail))


def _chains_at_each_heat(capacity: int) -> int:
    return 4 if capacity <= 32 else 2 if capacity <= 64 else 1


def first_belief(key: PRNGKeyArray, items: Prepared) -> Belief:
    """The belief from the features alone."""
    rng = host_rng(key)
    seeds = blocks.first_seeds(items.space, items.inputs.size, rng)
    capacity = blocks.capacity_for(seeds.max() + 1)
    layout = blocks.Layout.of(items.space, seeds, capacity)
    looks = _looks(items.space, seeds, layout)
    start = sampler.from_linkage(linkage(squareform(layout.distances), "average"))
    chains = len(HEATS) * _chains_at_each_heat(capacity)
    prior = (
        beliefs.normalized(looks)
        if seeds.max() + 1 < items.inputs.size
        else np.eye(items.inputs.size, capacity, dtype=np.float32)
    )
    none = np.zeros((0, 3), int)
    belief = Belief(
        seeds=seeds,
        layout=layout,
        looks=looks,
        chains=jax.tree.map(lambda array: np.tile(array, (chains, 1)), start),
        depths=np.zeros(0),
        shown=np.zeros(0),
        prior=prior,
        posterior=prior,
        stray=np.zeros(items.inputs.size),
        sharpness=0.0 if items.space is None else K.sharp,
        lapse=_FIRST_LAPSE,
        learned=none,
        slots=none,
        certainty=np.zeros(0),
        forecasts=np.zeros(0),
    )
    return _infer_blocks(_sample_trees(rng, belief, Answers.of([])), items.space, Answers.of([]))


def forecast(belief: Belief, questions: Triplets, anchored: np.ndarray) -> Float[np.ndarray, " rows"]:
    """The probability of each answer, given as `a, b, odd` or `anchor, near, far`."""
    paired = belief.pairings(warmth=1)
    likelihoods = {kind: answer_probabilities(paired, belief.lapse, kind) for kind in set(anchored.tolist())}
    if belief.itemwise:
        return _looked_up(likelihoods, questions, anchored)
    own = belief.posterior[questions]
    return np.sum(beliefs.messages(likelihoods, own, anchored)[:, 0] * own[:, 0], axis=1)


def _looked_up(
    likelihoods: dict[bool, np.ndarray], blocks: Triplets, anchored: np.ndarray
) -> Float[np.ndarray, " rows"]:
    result = np.zeros(len(blocks))
    for kind, likelihood in likelihoods.items():
        result[anchored == kind] = likelihood[*blocks[anchored == kind].T]
    return result


def learn(key: PRNGKeyArray, belief: Belief, space: FeatureSpace | None, answers: Answers) -> Belief:
    """Learns many new answers in growing stages, which keeps the chains from freezing in a poor tree."""
    rng = host_rng(key)
    shared = min(len(belief.learned), answers.size)
    # Answers after one that was undone count as new.
    known = int(np.argmin(np.r_[np.all(belief.learned[:shared] == answers.triplets[:shared], axis=1), False]))
    while True:
        end = min(known + max(_LEAST_STAGE, known // 5), answers.size)
        stage, new = answers.take(slice(end)), answers.take(slice(known, end))
        slots, certainty = _likeliest_blocks(belief.posterior[new.triplets], belief.same_leaf)
        belief = belief._replace(
            learned=stage.triplets,
            slots=np.r_[belief.slots[:known], slots],
            certainty=np.r_[belief.certainty[:known], certainty],
            forecasts=np.r_[belief.forecasts[:known], forecast(belief, new.triplets, new.anchored)],
        )
        belief = _infer_blocks(_sample_trees(rng, belief, stage), space, stage)
        grown = belief if belief.itemwise else _grow_blocks(belief, space)
        if grown is not belief:
            belief = _infer_blocks(_sample_trees(rng, grown, stage), space, stage)
        if (known := end) == answers.size:
            return belief


def _likeliest_blocks(
    cavities: Float[np.ndarray, "rows 3 blocks"], same_leaf: Float[np.ndarray, "blocks blocks"]
) -> tuple[Triplets, Float[np.ndarray, " rows"]]:
    of_leaf = cavities @ same_leaf
    slots = np.argmax(cavities * of_leaf, axis=2)
    # A doubt between two blocks of one leaf matters only to the hypothesis that they differ.
    sureness = np.take_along_axis(cavities + of_leaf, slots[..., None], axis=2)[..., 0] / 2
    return slots, np.minimum(sureness, 1).prod(axis=1)


def _lapses(belief: Belief, answers: Answers, least: float = 0.0) -> Float[np.ndarray, " rows"]:
    return np.where(answers.implied, _CORRECTION_LAPSE, max(belief.lapse, least))


def _sample_trees(rng: np.random.Generator, belief: Belief, answers: Answers) -> Belief:
    trust = belief.certainty * (1 - _lapses(belief, answers, K.floor))
    table = evidence_table(belief.slots, answers.anchored, trust, belief.capacity) + belief.layout.prior
    chains, samples = belief.chains, []
    heats = np.repeat(HEATS, len(chains.parent) // len(HEATS))
    for _ in range(K.sweeps):
        key = jax.random.key(rng.integers(2**31))
        chains, depths, fits = jax.device_get(
            sampler.sweep(key, chains, table, heats, K.odds1 if belief.itemwise else K.odds)
        )
        order = sampler.exchange(rng, fits, heats)
        chains = sampler.Trees(chains.parent[order], chains.real[order])
        samples.append(depths[order].reshape(len(HEATS), -1, *depths.shape[1:]))
    belief = belief._replace(chains=chains, depths=np.concatenate(samples[-_KEPT_SWEEPS:], axis=1))
    pull = K.strong * np.exp(-((answers.size / K.tau) ** 2))
    if pull < 0.02:
        return belief._replace(shown=belief.cold_samples)
    for _ in range(5):
        chains, depths, fits = jax.device_get(
            sampler.sweep(
                jax.random.key(rng.integers(2**31)),
                chains,
                table + np.float32(pull) * belief.layout.default,
                np.ones_like(heats),
                -0.5,
            )
        )
    return belief._replace(shown=depths)


def _scores(belief: Belief, space: FeatureSpace | None) -> Beliefs:
    if space is None:
        return np.zeros_like(belief.looks)
    # Where answers overruled the features, they probably would for the item's neighbours too.
    overruled = belief.posterior - belief.prior
    targets = (
        beliefs.normalized(belief.posterior * (belief.posterior @ belief.same_leaf))
        + np.float32(K.amplify) * overruled
    )
    return np.asarray(leave_one_out(space.smoother, targets))


def _prior(belief: Belief, scores: Beliefs, sharpness: float) -> Beliefs:
    prior = np.array(beliefs.feature_prior(scores, belief.looks, belief.same_leaf, float(sharpness), K.tail))
    # A block is what its most typical seed is. Without that hold, a small block would drain away.
    used = np.flatnonzero(belief.layout.sizes)
    typical = np.argmax(np.where(belief.seeds[:, None] == used, belief.looks[:, used], -1), axis=0)
    hold = np.where(belief.layout.sizes[used] == 1, 1e4, K.pin)
    prior[typical, used] += hold
    prior[typical] /= 1 + hold[:, None]
    return prior


def _fit_sharpness(belief: Belief, scores: Beliefs, evidence: Beliefs) -> float:
    """The sharpness under which the features best foretell the items' own answers."""
    asked = np.flatnonzero(evidence.any(axis=1) & (belief.layout.sizes[belief.seeds] > 1))
    same_leaf, looks = belief.same_leaf, belief.looks[asked]
    share = looks / np.maximum(looks @ same_leaf, 1e-30)
    logs = np.log(np.clip(scores[asked] @ same_leaf, 0, 1.2) + 0.05)
    likelihood = beliefs.exp_normalized(evidence[asked])
    fits = []
    for sharpness in beliefs.SHARPNESSES:
        prior = (1 - K.tail) * beliefs.normalized(
            share * np.exp(np.float32(sharpness) * logs)
        ) + K.tail * beliefs.normalized(share)
        fits.append(np.log(np.sum(prior * likelihood, axis=1)).sum() - (sharpness - K.sharp) ** 2 / 2)
    return float(beliefs.exp_normalized(np.array(fits)) @ beliefs.SHARPNESSES)


def _infer_blocks(belief: Belief, space: FeatureSpace | None, answers: Answers) -> Belief:
    paired = belief.pairings(warmth=K.bpwarm)
    likelihoods = {kind: answer_probabilities(paired, 0.0, kind) for kind in set(answers.anchored.tolist())}
    lapses = _lapses(belief, answers)
    flow = beliefs.no_messages(answers, *belief.prior.shape)
    if belief.itemwise:
        lift = _looked_up(likelihoods, answers.triplets, answers.anchored) * (3 - answers.anchored)
        return belief._replace(lapse=estimate_lapse(np.maximum(lift[~answers.implied], 0)))
    belief = _reweigh(belief, space, None)
    for damping in (0.0, 0.3, 0.3, 0.3):
        flow = beliefs.propagate(flow, belief.prior, answers, likelihoods, lapses, damping)
    belief = belief._replace(posterior=_posterior(belief.prior, flow))
    belief = _reweigh(belief, space, flow)
    slots, certainty = _likeliest_blocks(flow.cavities(belief.prior, answers), belief.same_leaf)
    fit = logsumexp(flow.evidence, b=belief.prior, axis=1)
    return belief._replace(
        posterior=_posterior(belief.prior, flow),
        stray=expit(np.log(K.outlier if space else 0.05) - fit),
        slots=slots,
        certainty=certainty,
        lapse=estimate_lapse(flow.lift[~answers.implied]),
    )


def _posterior(prior: Beliefs, flow: Propagation) -> Beliefs:
    return beliefs.exp_normalized(np.log(prior + 1e-30) + flow.evidence)


def _reweigh(belief: Belief, space: FeatureSpace | None, flow: Propagation | None) -> Belief:
    scores = _scores(belief, space)
    sharpness = (
        belief.sharpness if flow is None or space is None else _fit_sharpness(belief, scores, flow.evidence)
    )
    return belief._replace(prior=_prior(belief, scores, sharpness), sharpness=sharpness)


def _grow_blocks(belief: Belief, space: FeatureSpace | None) -> Belief:
    """Gives a block to each item that fits none, and halves a block that is a whole leaf."""
    sizes, same_leaf = belief.layout.sizes, belief.same_leaf
    alone = (belief.seeds >= 0) & (sizes[belief.seeds] == 1)
    strays = [
        item
        for item in np.argsort(-belief.stray)[:_MOST_BIRTHS]
        if belief.stray[item] > 0.5 and not alone[item]
    ]
    groups = [np.array([item]) for item in strays]
    used = np.count_nonzero(sizes)
    home = belief.posterior.argmax(axis=1)
    if K.split and space is not None and len(belief.learned) >= 8 * used:
        mass = np.bincount(home, minlength=belief.capacity)
        lone = (same_leaf @ (mass > 0.2 * mass[:, None]).T).diagonal() < 1.3
        for block in np.argsort(-mass * lone)[:2]:
            spare = used + len(groups) < belief.capacity - 2
            if lone[block] and mass[block] >= 4 and (spare or mass[block] > len(home) / 24):
                members = np.flatnonzero(home == block)
                half = blocks.halves(space, members)
                groups += [members[half]]
                belief = belief._replace(seeds=np.where(home == block, block, belief.seeds))
    groups = groups[: blocks.CAPACITIES[-1] - used]
    if not groups:
        return belief
    capacity = max(belief.capacity, blocks.capacity_for(used + len(groups)))
    free = np.flatnonzero(np.pad(sizes, (0, capacity - len(sizes))) == 0)
    seeds, slots = belief.seeds.copy(), belief.slots.copy()
    prior, posterior = (
        np.pad(each, [(0, 0), (0, capacity - len(sizes))]) for each in (belief.prior, belief.posterior)
    )
    for block, members in zip(free, groups, strict=False):
        seeds[members] = block
        prior[members] = posterior[members] = np.arange(capacity) == block
        slots[np.isin(belief.learned, members)] = block
    layout = blocks.Layout.of(space, seeds, capacity)
    kept = np.linspace(
        0, len(belief.chains.parent), len(HEATS) * _chains_at_each_heat(capacity), False, dtype=int
    )
    chains = sampler.widened(sampler.Trees(belief.chains.parent[kept], belief.chains.real[kept]), capacity)
    return belief._replace(
        seeds=seeds,
        layout=layout,
        looks=_looks(space, seeds, layout),
        chains=chains,
        prior=prior,
        posterior=posterior,
        slots=slots,
    )
