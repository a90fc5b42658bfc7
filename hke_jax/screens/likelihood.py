"""The likelihood of answered screens, given each item's distribution over concepts."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, Shaped

from hke_jax.core.geometry import matmul, widened
from hke_jax.core.shapes import check_shapes
from hke_jax.screens.ancestry import ancestry
from hke_jax.screens.batch import ALL_KINDS, ScreenBatch, checked_odd, given_labels
from hke_jax.screens.marking import Believed

# Its reciprocal, which the gradient holds, must leave room in float32.
_LEAST_LIKELIHOOD = 1e-30


def screen_log_likelihood(
    logits: Float[ArrayLike, "items concepts"],
    screens: ScreenBatch,
    odd: Shaped[ArrayLike, "*screens positions"],
    lapse: Float[ArrayLike, "..."] = 0.04,
    parent: Int[ArrayLike, " concepts"] | None = None,
) -> Float[Array, " *screens"]:
    """The log probability of each answer. It is 0 on padding, and at least -69 for a triplet or a check.

    Each item's concept is drawn from the softmax of its `logits`, and is summed out exactly. In a triplet the
    item outside the deepest pair is marked, and in a check those that are not of the examples' commonest
    concept. On a sort an item gets its concept, or any above it, as its label. A share `lapse` of triplets,
    of a check's single judgements and of a sort's labels is given at random.

    Args:
        logits: a row for each item that `screens` names, such as an encoder's output.
        screens, odd: the screens, and flags for the positions that were marked, or the labels of a sort.
        lapse: one number, or one for each screen.
        parent: as in `Tree`, if the concepts are the nodes of a tree. Without it they are all siblings.

    >>> logits = 9 * jnp.eye(2)[jnp.array([0, 0, 1])]
    >>> screens = ScreenBatch.triplets(jnp.array([[0, 1, 2], [0, 1, 2]]))
    >>> odd = jnp.array([[False, False, True], [True, False, False]])
    >>> [round(float(p), 2) for p in jnp.exp(jax.jit(screen_log_likelihood)(logits, screens, odd, 0.1))]
    [0.92, 0.02]
    """
    check_shapes(logits=(logits, "items concepts"), lapse=(lapse, "..."), screens=(screens.kind, "..."))
    membership = jax.nn.softmax(widened(logits))
    under, beside = membership, 1 - membership
    if parent is not None:
        check_shapes(logits=(logits, "items concepts"), parent=(parent, "concepts"))
        under = matmul(membership, ancestry(parent))
        beside = jax.nn.relu(under[:, jnp.maximum(jnp.asarray(parent, int), 0)] - under)
    shown, three = screens.items >= 0, screens.items[..., :3]
    believed = Believed(
        membership[screens.items] * shown[..., None], under[three], beside[three], shown, screens.examples
    )
    odd, labels, kinds = checked_odd(screens, odd), given_labels(screens, odd), ALL_KINDS.values()
    likelihoods = [kind.likelihood(believed, odd, widened(lapse)) for kind in kinds]
    likelihood = jnp.select([screens.kind == kind.number for kind in kinds], likelihoods, 1)
    right = under[screens.items, labels]
    of_labels = jnp.where(labels >= 0, right + widened(lapse)[..., None] * (1 / under.shape[1] - right), 1)
    return jnp.log(likelihood.clip(_LEAST_LIKELIHOOD)) + jnp.log(of_labels.clip(_LEAST_LIKELIHOOD)).sum(
        axis=-1
    )
