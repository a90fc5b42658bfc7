"""The belief of Yin et al. about a question's answer, from similar questions already answered."""

import itertools

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from hke_jax.core.geometry import distance, widened
from hke_jax.core.shapes import check_shapes

# For each of an answer's items (a, b, odd), the position in the question that it is matched to.
_MATCHINGS = tuple(itertools.permutations(range(3)))


def dirichlet_belief(
    embeddings: Float[ArrayLike, "items dim"],
    cluster_of_item: Int[ArrayLike, " items"],
    questions: Int[ArrayLike, "questions 3"],
    answers: Int[ArrayLike, "answers 3"],
    mask: Bool[ArrayLike, " answers"] | None = None,
    squared: bool = False,
) -> Float[Array, "questions 3"]:
    """The concentration of each question's Dirichlet belief: 1, plus weighted counts of similar answers.

    An answer `(a, b, odd)` is similar if it has one item in each of the question's three clusters. It
    counts `10 ** (-D / Dmax)` for the position matched to its odd item, where `D` is the summed distance
    of the nearest matching and `Dmax` the question's largest `D`. `mask` is false on padding.

    >>> dirichlet_belief(jnp.eye(3), jnp.arange(3), jnp.array([[2, 0, 1]]), jnp.array([[0, 1, 2]])).tolist()
    [[2.0, 1.0, 1.0]]
    """
    table, clusters, answers = jnp.asarray(embeddings), jnp.asarray(cluster_of_item), jnp.asarray(answers)
    mask = jnp.ones(answers.shape[:1], bool) if mask is None else jnp.asarray(mask, bool)
    check_shapes(
        embeddings=(table, "items dim"),
        cluster_of_item=(clusters, "items"),
        questions=(questions, "questions 3"),
        answers=(answers, "answers 3"),
        mask=(mask, "answers"),
    )
    odd_position = jnp.array(_MATCHINGS)[:, 2]

    def concentration(question: Int[Array, " 3"]) -> Float[Array, " 3"]:
        to_items = distance(table[question][:, None], table, squared)
        to_items = jnp.where(clusters[question][:, None] == clusters, to_items, jnp.inf)
        a, b, odd = (to_items[:, answers[:, slot]] for slot in range(3))
        totals = jnp.stack([a[i] + b[j] + odd[k] for i, j, k in _MATCHINGS])
        nearest = jnp.min(totals, axis=0)
        similar = mask & jnp.isfinite(nearest)
        gaps = jnp.where(similar, nearest, 0)
        widest = jnp.max(gaps, initial=0)
        weights = similar * 10 ** (-gaps / jnp.where(widest > 0, widest, 1))
        # Equally near matchings share the count, so that the order of the items does not matter.
        best = totals == nearest
        return jnp.ones(3).at[odd_position].add(jnp.sum(best * (weights / jnp.sum(best, axis=0)), axis=1))

    return jax.lax.map(concentration, jnp.asarray(questions), batch_size=8)


def dirichlet_mean(concentration: Float[ArrayLike, "... choices"]) -> Float[Array, "... choices"]:
    """Each answer's expected probability.

    >>> dirichlet_mean(jnp.array([2.0, 1.0, 1.0])).tolist()
    [0.5, 0.25, 0.25]
    """
    check_shapes(concentration=(concentration, "... choices"))
    return widened(concentration) / widened(concentration).sum(axis=-1, keepdims=True)


def dirichlet_variance(concentration: Float[ArrayLike, "... choices"]) -> Float[Array, "... choices"]:
    """The variance of each answer's probability. It falls as counts grow."""
    mean = dirichlet_mean(concentration)
    return mean * (1 - mean) / (widened(concentration).sum(axis=-1, keepdims=True) + 1)
