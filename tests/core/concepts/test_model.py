import jax
import jax.export
import jax.numpy as jnp
import pytest

from hke_jax.core.concepts import gains, model
from hke_jax.core.concepts.answerers import Answerers
from hke_jax.core.concepts.checks import Checks
from hke_jax.core.concepts.placements import Placements
from hke_jax.core.concepts.prior import Items
from hke_jax.core.concepts.state import Data, Params
from hke_jax.core.concepts.triplets import Triplets
from hke_jax.core.screens.triplet import FREE


def whole_round(key, data, groups):
    state = model.init(key, data.items, groups, 64, Params())
    state, _ = model.step(key, state, data, Params())
    shown, kinds = data.triplets[:2]
    return (
        model.predict_leaves(state, data.items, data.items),
        model.predict_answers(state, shown, kinds),
        gains.triplet_gains(state, shown, data.triplets.looks, FREE, state.lapse),
    )


@pytest.mark.parametrize("platform", ["tpu", "cuda"])
def test_the_model_lowers_for_accelerators_with_products_in_full_precision(platform):
    numbers, flags = jnp.zeros(16, int), jnp.zeros(16, bool)
    data = Data(
        Items(jnp.zeros((16, 4)), jnp.zeros((16, 8), int), jnp.zeros((16, 8)), flags),
        Checks(jnp.zeros((16, 11), int), numbers, jnp.zeros((16, 11), bool), numbers),
        Triplets(jnp.zeros((16, 3), int), numbers, numbers, numbers, flags, numbers),
        Placements.none(16),
        Answerers.alone(),
    )
    exported = jax.export.export(jax.jit(whole_round), platforms=[platform])(jax.random.key(0), data, numbers)
    products = [
        line for line in exported.mlir_module().splitlines() if "dot_general" in line and "f32" in line
    ]
    assert products and all("HIGHEST" in line for line in products)
