import jax
import numpy as np
import pytest

from hke_jax import exponential_loss, select_badge

RNG = np.random.default_rng(0)
HIDDEN, KERNEL = RNG.normal(size=(12, 4)), RNG.normal(0, 0.3, (4, 2))
TRIPLETS = np.arange(12).reshape(4, 3)


def likeliest_gradient(triplet, anchored):
    points = HIDDEN[triplet] @ KERNEL
    gaps = np.linalg.norm(points[[1, 0, 0]] - points[[2, 2, 1]], axis=1)
    odd = 1 + gaps[1:].argmin() if anchored else gaps.argmin()
    a, b = np.delete(HIDDEN[triplet], odd, axis=0)

    def loss(kernel):
        pair, far = (a @ kernel, b @ kernel), HIDDEN[triplet[odd]] @ kernel
        return exponential_loss(*pair, far) + (not anchored) * exponential_loss(*pair[::-1], far)

    return np.ravel(jax.grad(loss)(KERNEL))


@pytest.mark.parametrize("anchored", [True, False])
def test_draws_follow_k_means_plus_plus(anchored):
    gradients = np.array([likeliest_gradient(triplet, anchored) for triplet in TRIPLETS], float)
    lengths, apart = np.sum(gradients**2, axis=1), np.sum((gradients[:, None] - gradients) ** 2, axis=2)
    expected = lengths[:, None] / lengths.sum() * apart / apart.sum(axis=1, keepdims=True)
    draw = jax.vmap(lambda key: select_badge(key, HIDDEN, KERNEL, TRIPLETS, 2, anchored=anchored))
    first, second = jax.jit(draw)(jax.random.split(jax.random.key(0), 20_000)).T
    np.testing.assert_allclose(
        np.bincount(4 * first + second, minlength=16) / 20_000, expected.ravel(), atol=0.012
    )


@pytest.mark.parametrize("hidden", [HIDDEN, np.ones((12, 4))], ids=["distinct", "equal"])
def test_nothing_comes_twice_and_padding_comes_last(hidden):
    chosen = select_badge(
        jax.random.key(0), hidden, KERNEL, TRIPLETS, 4, mask=np.array([False, True, True, True])
    )
    assert sorted(chosen[:3].tolist()) == [1, 2, 3] and chosen[3] == 0
