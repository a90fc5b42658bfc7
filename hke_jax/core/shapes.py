"""Checks of static shapes. They run while tracing, and cost nothing afterwards."""

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool


def check_shapes(**arrays: tuple[ArrayLike, str]) -> None:
    """Checks arrays against patterns such as "items dim" or "... 3 dim".

    A name stands for one size throughout. The axes under "..." must broadcast against each other.
    """
    sizes: dict[str, int] = {}
    batch: tuple[int, ...] = ()
    for name, (array, pattern) in arrays.items():
        shape, axes = jnp.shape(array), pattern.removeprefix("...").split()
        leading = len(shape) - len(axes)
        fits = leading == 0 or (leading > 0 and pattern.startswith("..."))
        fits = fits and all(
            size == (int(axis) if axis.isdigit() else sizes.setdefault(axis, size))
            for axis, size in zip(axes, shape[leading:], strict=True)
        )
        fits = fits and all(
            a == b or 1 in (a, b) for a, b in zip(batch[::-1], shape[:leading][::-1], strict=False)
        )
        if not fits:
            given = ", ".join(f"{key} {jnp.shape(value)}" for key, (value, _) in arrays.items())
            raise ValueError(
                f"`{name}` must have the shape [{pattern}] and agree with the others; got {given}."
            )
        batch = jnp.broadcast_shapes(batch, shape[:leading])


def check_points(**points: ArrayLike) -> None:
    """Checks that embeddings share their last axis and broadcast over the others."""
    check_shapes(**{name: (array, "... dim") for name, array in points.items()})


def checked_mask(
    mask: Bool[ArrayLike, " count"] | None, count: int, size: int, noun: str
) -> Bool[Array, " count"]:
    """For choosing `size` among `count` things, which a message calls `noun`. No mask allows all."""
    mask = jnp.ones(count, bool) if mask is None else jnp.asarray(mask, bool)
    check_shapes(mask=(mask, str(count)))
    if not 0 <= size <= count:
        raise ValueError(f"`size` must be between 0 and the number of {noun}, {count}; got {size}.")
    return mask
