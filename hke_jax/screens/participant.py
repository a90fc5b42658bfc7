"""A virtual participant as a pure function."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray, Shaped

from hke_jax.core.geometry import matmul, normalize, widened
from hke_jax.core.shapes import check_shapes
from hke_jax.screens.ancestry import ancestry
from hke_jax.screens.batch import ALL_KINDS, SORTS, ScreenBatch, full_width
from hke_jax.screens.kinds.triplet import FIRST, SECOND, check_manner, oddness
from hke_jax.screens.marking import Seen


class _Draws:
    """A key, drawn from as a NumPy generator is."""

    def __init__(self, key: PRNGKeyArray) -> None:
        self._key = key

    def _fresh(self) -> PRNGKeyArray:
        self._key, fresh = jax.random.split(self._key)
        return fresh

    def random(self, *, size: tuple[int, ...]) -> Array:
        return jax.random.uniform(self._fresh(), size)

    def gumbel(self, *, size: tuple[int, ...]) -> Array:
        return jax.random.gumbel(self._fresh(), size)

    def integers(self, count: int, /, *, size: tuple[int, ...]) -> Array:
        return jax.random.randint(self._fresh(), size, 0, count)


def _rivals(
    features: Float[Array, "items features"],
    classes: Int[Array, " items"],
    count: int,
    items: Int[Array, "..."],
) -> Int[Array, "..."]:
    centred = features - features.mean(axis=0)
    nearness = matmul(centred[items], normalize(jax.ops.segment_sum(centred, classes, count)).T)
    is_rival = (jnp.bincount(classes, length=count) > 0) & (jnp.arange(count) != classes[items][..., None])
    return jnp.where(is_rival, nearness, -jnp.inf).argmax(axis=-1)


def simulate_answers(
    key: PRNGKeyArray,
    screens: ScreenBatch,
    node_of_item: Int[ArrayLike, " items"],
    parent: Int[ArrayLike, " nodes"],
    noise: Float[ArrayLike, ""] = 0.0,
    manner: str = "exact",
    features: Float[ArrayLike, "items features"] | None = None,
    misread: Float[ArrayLike, ""] = 0.0,
    overlook: Float[ArrayLike, ""] = 0.0,
) -> Shaped[Array, "*screens 11"]:
    """Flags for the positions that do not belong, by the rule and with the options of `VirtualParticipant`.

    `node_of_item` and `parent` are those of the participant's `Tree`. `manner` is static. On a sort, each
    item gets its node as its label.

    >>> parent, node_of_item = jnp.array([-1, 0, 0]), jnp.array([1, 1, 2, 2])
    >>> screens = ScreenBatch.checks(examples=jnp.array([[0]]), others=jnp.array([[2, 1, 3]]))
    >>> jax.jit(simulate_answers)(jax.random.key(0), screens, node_of_item, parent)[0, :4].tolist()
    [False, True, False, True]
    """
    check_manner(manner, features is not None, isinstance(misread, jax.core.Tracer) or bool(misread))
    check_shapes(node_of_item=(node_of_item, "items"), parent=(parent, "nodes"))
    draws, items, is_above = _Draws(key), screens.items, ancestry(parent)
    node_of_item, points = jnp.asarray(node_of_item, int), None
    classes = node_of_item[items]
    if features is not None:
        check_shapes(node_of_item=(node_of_item, "items"), features=(features, "items features"))
        rivals = _rivals(widened(features), node_of_item, len(is_above), items)
        classes = jnp.where(draws.random(size=items.shape) < misread, rivals, classes)
        points = widened(features)[items[..., :3]]
    depths = jnp.sum(is_above[classes[..., FIRST]] & is_above[classes[..., SECOND]], axis=-1, dtype=float)
    seen = Seen(classes, screens.examples, depths, oddness(manner, depths, points, draws), manner)
    is_lapse, odd = draws.random(size=(*screens.kind.shape, 1)) < noise, jnp.zeros(items.shape, bool)
    for kind in ALL_KINDS.values():
        marks = full_width(jnp.where(is_lapse, kind.guess(draws, items.shape), kind.answer(seen)), False)
        odd |= marks & (screens.kind == kind.number)[..., None]
    odd &= items >= 0
    if screens.offers is None:
        return odd
    is_left = (draws.random(size=items.shape) < overlook) & (screens.offers >= 0)
    guesses = node_of_item[draws.integers(len(node_of_item), size=items.shape)]
    labels = jnp.where(is_lapse, guesses, jnp.where(is_left, screens.offers, classes))
    return jnp.where((screens.kind == SORTS)[..., None], jnp.where(items >= 0, labels, -1), odd)
