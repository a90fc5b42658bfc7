"""A question's expected gradient over the last layer (Kumari et al.)."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from hke_jax.core.geometry import distance, matmul
from hke_jax.core.shapes import check_shapes
from hke_jax.core.uncertainty import anchored_probabilities, odd_one_out_probabilities


def _expected_loss(
    points: Float[Array, "3 dim"], mu: float, squared: bool, anchored: bool, rescale: bool, likeliest: bool
) -> Float[Array, ""]:
    if anchored:
        orders = jnp.array([[0, 1, 2], [0, 2, 1]])
        weights = anchored_probabilities(points[0], points[1], points[2], mu, squared)
    else:
        # Each answer has two terms: one for each item of its pair as the anchor.
        orders = jnp.array([[1, 2, 0], [2, 1, 0], [0, 2, 1], [2, 0, 1], [0, 1, 2], [1, 0, 2]])
        weights = jnp.repeat(odd_one_out_probabilities(points[0], points[1], points[2], mu, squared), 2)
    anchor, near, far = points[orders.T]
    exponents = distance(anchor, near, squared) - distance(anchor, far, squared)
    if likeliest:
        answer = jnp.arange(len(orders)) // (1 if anchored else 2)
        weights = answer == answer[jnp.argmax(weights)]
        exponents = jnp.where(weights, exponents, 0)
    if rescale:
        exponents -= jax.lax.stop_gradient(jnp.max(exponents))
    return jnp.sum(jax.lax.stop_gradient(weights) * jnp.exp(exponents))


def gradient_factors(
    hidden: Float[ArrayLike, "items hidden"],
    kernel: Float[ArrayLike, "hidden dim"],
    triplets: Int[ArrayLike, "triplets 3"],
    mu: float,
    squared: bool,
    anchored: bool,
    rescale: bool,
    likeliest: bool = False,
) -> tuple[Float[Array, "triplets 2 hidden"], Float[Array, "triplets 2 dim"]]:
    """Each gradient as a sum of two outer products; `rescale` keeps its direction and avoids overflow.

    With `likeliest`, it is the gradient for the likeliest answer, not the expected one.
    """
    check_shapes(
        hidden=(hidden, "items hidden"), kernel=(kernel, "hidden dim"), triplets=(triplets, "triplets 3")
    )
    inputs = jnp.asarray(hidden, float)[jnp.asarray(triplets)]
    # The loss ignores a common shift. With the first item at the origin, its outer product is zero.
    inputs -= inputs[:, :1]
    pulls = jax.vmap(
        jax.grad(lambda points: _expected_loss(points, mu, squared, anchored, rescale, likeliest))
    )
    return inputs[:, 1:], pulls(matmul(inputs, kernel))[:, 1:]


def squared_gradient_lengths(
    inputs: Float[Array, "triplets 2 hidden"], pulls: Float[Array, "triplets 2 dim"]
) -> Float[Array, " triplets"]:
    """From `gradient_factors`, without building the gradients."""
    return jnp.sum(matmul(inputs, inputs.mT) * matmul(pulls, pulls.mT), axis=(1, 2))


def gradient_embeddings(
    hidden: Float[ArrayLike, "items hidden"],
    kernel: Float[ArrayLike, "hidden dim"],
    triplets: Int[ArrayLike, "triplets 3"],
    mu: float = 1e-6,
    squared: bool = True,
    anchored: bool = True,
) -> Float[Array, "triplets hidden*dim"]:
    """`p grad L(ijk) + (1 - p) grad L(ikj)` over `kernel`, for the exponential loss with `p` held fixed.

    The embedding is `hidden @ kernel`, and a triplet's anchor is first. With `anchored=False` the
    expectation is over the three odd-one-out answers, each with both items of its pair as the anchor.

    >>> gradient_embeddings(jnp.eye(4), jnp.ones((4, 2)), jnp.array([[0, 1, 2]])).shape
    (1, 8)
    """
    inputs, pulls = gradient_factors(hidden, kernel, triplets, mu, squared, anchored, rescale=False)
    gradients = jnp.sum(inputs[..., :, None] * pulls[..., None, :], axis=1)
    return gradients.reshape(len(inputs), inputs.shape[-1] * pulls.shape[-1])
