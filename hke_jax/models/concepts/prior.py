"""What the features say of an item's leaf, given where all the other items are thought to be.

It is a softmax of five scores, whose weights are fitted to the study's answers as they arrive.
"""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from hke_jax.core.geometry import matmul, normalize
from hke_jax.models.concepts.state import NEVER, NOVEL, Items, State, Weights, usual_size

# The prior means and standard deviations of the weights of: nearness to the leaf's centre, the kernel
# regression, the neighbours' vote, and the leaf's log size. The last spread is that of novelty.
_FIRST_WEIGHTS, _SPREADS = (5.0, 5.0, 0.5, 0.0), (1.0, 1.0, 0.1, 0.3, 1.0)
# The weights follow about this many of the latest items.
_MEMORY = 200
# Cosines and votes count by their logarithms, after this is added.
_FAINT = 0.05
# The covariance within leaves is shrunk by this many times its mean variance.
_SHRINKAGE = 2.0
# The regression's kernel is exp(_SHARPNESS * (cosine - 1)). It rests on at most this many items.
_SHARPNESS, _RIDGE, _MOST_SOURCES = 2.5, 0.1, 1024
# With more slots than this it would cost too much, where a step revises all the items and where only some.
_MOST_REGRESSED = (768, 1280)
# The nearness to a centre then stands in, on the regression's scale: this much for a typical item's own leaf.
_USUAL_REGRESSION = 0.5

Scores = tuple[Float[Array, "#rows slots"], ...]


def first_weights(novelty: ArrayLike) -> Weights:
    return Weights(jnp.array([*_FIRST_WEIGHTS, novelty]), jnp.diag(jnp.array(_SPREADS) ** -2))


# On the CPU, a batched LAPACK call waits for XLA's other threads, so as many at once as there are cores hang.
@jax.custom_batching.sequential_vmap
def _inverse_factor(matrix: Float[Array, "n n"]) -> Float[Array, "n n"]:
    return jax.scipy.linalg.solve_triangular(jnp.linalg.cholesky(matrix), jnp.eye(len(matrix)), lower=True)


@jax.custom_batching.sequential_vmap
def _solved(matrix: Float[Array, "n n"], right: Float[Array, "n *columns"]) -> Float[Array, "n *columns"]:
    return jax.scipy.linalg.cho_solve((jnp.linalg.cholesky(matrix), True), right)


def whitening(state: State) -> Float[Array, "dim dim"]:
    """The map of linear discriminant analysis: it damps the directions in which a leaf's items differ."""
    points, masses = state.items.points, state.masses[:, None]
    totals, identity = state.total(masses * points), jnp.eye(points.shape[1])
    scatter = matmul(points.T, masses * points) - matmul(totals.T, totals / (state.total(masses) + 1e-6))
    scatter += (_SHRINKAGE * jnp.trace(scatter) + 1e-3 * masses.sum() + 1e-6) / len(identity) * identity
    return _inverse_factor(scatter).T


class _Regression(NamedTuple):
    """Kernel ridge regression of the leaf on the smoothed features of the items that were shown.

    Attributes:
        sources: those items, and then -1. After them come the leaves' centres.
        inverse: of their kernel matrix, with the ridge.
        kernel: between each item that is predicted, and them.
        place: where each of those is among the `sources`, or -1.
    """

    sources: Int[Array, " sources"]
    inverse: Float[Array, "both both"]
    kernel: Float[Array, "rows both"]
    place: Int[Array, " rows"]

    @classmethod
    def of(
        cls, state: State, is_shown: Bool[Array, " items"] | None, rows: Items, own: Int[Array, " rows"]
    ) -> Self:
        """Where there are too many, it takes the newest, and those whose answers said most."""
        beliefs, size = state.beliefs, len(state.is_placed)
        if is_shown is None:
            count, rank, sources = 0, jnp.zeros(0), jnp.zeros(0, int)
        else:
            count = min(size, _MOST_SOURCES * (1 + (len(own) == size > 4 * _MOST_SOURCES)))
            worth = is_shown * jnp.where(beliefs.is_judged, 1 + beliefs.support.clip(0), 100)
            rank, sources = jax.lax.top_k(worth, count)
        points = jnp.concatenate([state.items.smoothed[sources], state.centres])
        is_used = jnp.append(rank > 0, state.sizes > 1) & state.items.has_features
        # A leaf's centre stands in for its items, until answers have placed some.
        ridge = _RIDGE * jnp.append(jnp.ones(count), (2 + state.total(beliefs.confirmed)) ** 2)

        def kernel(others: Float[Array, "rows dim"]) -> Float[Array, "rows both"]:
            return is_used * jnp.exp(_SHARPNESS * (matmul(others, points.T) - 1))

        inverse = _solved(is_used[:, None] * kernel(points) + jnp.diag(ridge), jnp.eye(len(ridge)))
        sources = jnp.where(rank > 0, sources, -1)
        place = jnp.full(size + 1, -1).at[sources].set(jnp.where(rank > 0, jnp.arange(count), -1))
        return cls(sources, inverse, kernel(rows.smoothed), place[own])

    def __call__(self, state: State) -> Float[Array, "rows slots"]:
        """Each item's own answers are left out."""
        sure = state.beliefs.certainty * state.beliefs.confirmed.clip(0.1)
        homes = jax.nn.one_hot(state.beliefs.home[self.sources], state.slots)
        targets = jnp.concatenate(
            [((self.sources >= 0) * sure[self.sources])[:, None] * homes, jnp.eye(state.slots)]
        )
        dual = matmul(self.inverse, targets)
        left_out = targets - dual / self.inverse.diagonal()[:, None]
        return jnp.where(self.place[:, None] >= 0, left_out[self.place], matmul(self.kernel, dual))


def _cosines(products: Array, squares: Array, own_mass: Array) -> Array:
    """From a unit vector's product with a sum, and the sum's squared length: as if it were not in the sum."""
    rest = squares - own_mass * (2 * products - own_mass)
    return ((products - own_mass) * jax.lax.rsqrt(rest.clip(1e-4))).clip(0)


class Prior(NamedTuple):
    """The prior of some items, `rows`, as a function of the state. Its fields are what a step holds fixed.

    Attributes:
        points, names: the study's items and the names, whitened, as the points of `rows` are.
        own: each row's number in the study. An item is left out of its own leaf.
    """

    points: Float[Array, "items dim"]
    names: Float[Array, "names dim"]
    rows: Items
    own: Int[Array, " rows"]
    regression: _Regression | None

    @classmethod
    def of(
        cls, state: State, names: Array, is_shown: Bool[Array, " items"] | None, own: Int[Array, " rows"]
    ) -> Self:
        """`is_shown` is None before any answer."""
        matrix = whitening(state)
        points, names = (normalize(matmul(each, matrix)) for each in (state.items.points, names))
        some = Items._make(each[own] for each in state.items._replace(points=points))
        most = _MOST_REGRESSED[len(own) < len(points)]
        regression = _Regression.of(state, is_shown, some, own) if state.slots <= most else None
        return cls(points, names, some, own, regression)

    def __call__(self, state: State) -> tuple[Float[Array, "rows slots"], Scores]:
        """The log probabilities, and the scores behind them."""
        rows, own, home, masses, sizes = self.rows, self.own, state.beliefs.home, state.masses, state.sizes
        slots, is_placed, has_features = (
            jnp.arange(state.slots),
            state.is_placed[own],
            state.items.has_features,
        )
        is_own = is_placed[:, None] & (home[own, None] == slots)
        # A name's own meaning counts as one more item of its leaf.
        totals = state.total(masses[:, None] * self.points) + self.names[state.leaves.name]
        squares, counts = jnp.sum(totals**2, axis=1), masses * (sizes[home] > 1) + 1e-9
        some = slice(None, None, len(home) // len(own))
        products = jnp.sum(self.points[some] * totals[home[some]], axis=1)
        usual = jnp.average(_cosines(products, squares[home[some]], masses[some]), weights=counts[some])
        cosines = _cosines(matmul(rows.points, totals.T), squares, is_own * masses[own, None])
        cast = rows.links * masses[rows.neighbours] * sizes.sum() / (masses.sum() + 1e-9)
        votes = jnp.zeros(cosines.shape).at[jnp.arange(len(own))[:, None], home[rows.neighbours]].add(cast)
        nearness = (cosines + _FAINT) / (usual + _FAINT)
        of_leaves: Scores = (
            jnp.log(nearness),
            (nearness - 1 + _USUAL_REGRESSION).clip(0) if self.regression is None else self.regression(state),
            jnp.log1p(votes / _FAINT),
            jnp.where(is_own, jnp.log((sizes - 1).clip(1)), jnp.log(sizes.clip(1)))
            - jnp.log(usual_size(sizes)),
        )
        # For an item that is alone in its leaf, that leaf is the concept with no other leaf. Only a merge
        # joins it to another such item.
        is_alone = (is_placed & (sizes[home[own]] == 1))[:, None]
        is_new, is_leaf = jnp.where(is_alone, is_own, slots == slots[NOVEL]), sizes > is_alone
        scores: Scores = (
            *(is_leaf * score for score in of_leaves),
            1.0 * is_new,
        )
        logits = sum(weight * score for weight, score in zip(state.weights.mean, scores, strict=True))
        # With no features, only answers draw an item to another leaf, and least of all one that is alone.
        logits = jnp.where(
            is_own & ~has_features, jnp.log(state.slots * jnp.where(is_alone, 20.0, 1.0)), logits
        )
        return jax.nn.log_softmax(jnp.where(is_leaf | is_new, logits, NEVER)), scores


def refitted(
    weights: Weights,
    scores: Scores,
    surprise: Float[Array, "rows slots"],
    is_first: Bool[Array, " rows"],
    is_told: Bool[Array, " rows"],
) -> Weights:
    """One Fisher scoring step on the likelihood of the first answers about some items.

    Their prior was made before those answers, so it is an honest forecast. `surprise` is the posterior less
    the prior. Only where the answer `is_told` the right leaf does it move more than the weight of size.
    """
    gradients = jnp.stack([jnp.sum(surprise * score, axis=1) for score in scores], axis=1) * is_first[:, None]
    gradients *= is_told[:, None] | (jnp.arange(len(scores)) == 3)
    floor = first_weights(0).precision
    precision = floor + jnp.exp(-is_first.sum() / _MEMORY) * (weights.precision - floor)
    precision += matmul(gradients.T, gradients)
    return Weights(weights.mean + _solved(precision, gradients.sum(axis=0)), precision)
