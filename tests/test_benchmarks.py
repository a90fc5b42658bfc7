"""What the kernels' limits count. Nothing here is timed."""

import jax
import jax.numpy as jnp

from benchmarks.limits import Rates, product_operations, size_of


def test_products_are_counted_through_loops_and_branches():
    def work(left, right):
        def turn(number, total):
            return total + jax.lax.cond(number % 2 == 0, lambda: (left @ right).sum(), lambda: 0.0)

        return jax.lax.fori_loop(0, 6, turn, 0.0)

    program = jax.make_jaxpr(jax.jit(work))(jnp.ones((2, 5)), jnp.ones((5, 7)))
    assert product_operations(program.jaxpr) == 3 * (2 * 2 * 5 * 7)


def test_the_limit_is_the_slower_of_moving_and_computing():
    moved, rates = (
        size_of([jnp.ones(5), {"key": jax.random.key(0), "mask": jnp.ones(2, bool)}]),
        Rates("", 10, 100),
    )
    assert (rates.seconds(moved, 100), rates.seconds(moved, 500)) == (3, 5)
