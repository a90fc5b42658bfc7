"""One point an item, fitted to answers in a fraction of a second."""

import functools

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from hke_jax.core.geometry import distance, matmul
from hke_jax.models.smooth.similarity import is_dense

_LEARNING_RATE = 0.3
_FIRST_SPREAD = 0.1
_MOST_LOGIT = 30.0


def _distances(
    points: Float[Array, "items dim"], triplets: Int[Array, "3 rows"]
) -> list[Float[Array, " rows"]]:
    """Softened near zero, where a plain distance has no gradient and a product of points no precision."""
    a, b, c = triplets
    pairs = (a, b), (a, c), (b, c)
    if not is_dense(len(points), len(a)):
        return [jnp.sqrt(1 + distance(points[first], points[second])) for first, second in pairs]
    lengths = jnp.sum(points**2, axis=1)
    table = jnp.sqrt(1 + lengths[:, None] + lengths - 2 * matmul(points, points.T)).ravel()
    return [table.at[first * len(points) + second].get(mode="clip") for first, second in pairs]


def surprise(
    points: Float[Array, "items dim"], triplets: Int[Array, "3 rows"], anchored: Bool[Array, " rows"]
) -> Float[Array, " rows"]:
    """Minus each answer's log probability. A pair is kept in proportion to `exp(-sqrt(1 + d^2))`."""
    kept, *others = _distances(points, triplets)
    second, third = (jnp.exp(jnp.minimum(kept - other, _MOST_LOGIT)) for other in others)
    return jnp.log1p(second + jnp.where(anchored, 0, third))


@functools.partial(jax.jit, static_argnames=("shape", "steps"))
def fit_points(
    key: PRNGKeyArray,
    triplets: Int[Array, "3 rows"],
    anchored: Bool[Array, " rows"],
    mask: Bool[Array, " rows"],
    shape: tuple[int, int],
    steps: int,
) -> Float[Array, "items dim"]:
    """The likeliest points under a standard normal prior, by Adam on all the answers at once."""
    optimizer = optax.adam(optax.cosine_decay_schedule(_LEARNING_RATE, steps), b1=0.8, b2=0.9)

    def energy(points: Float[Array, "items dim"]) -> Float[Array, ""]:
        return jnp.sum(mask * surprise(points, triplets, anchored)) + jnp.sum(points**2) / 2

    def step(_: int, carry: tuple[Array, optax.OptState]) -> tuple[Array, optax.OptState]:
        points, state = carry
        updates, state = optimizer.update(jax.grad(energy)(points), state)
        return points + updates, state

    start = _FIRST_SPREAD * jax.random.normal(key, shape)
    return jax.lax.fori_loop(0, steps, step, (start, optimizer.init(start)))[0]
