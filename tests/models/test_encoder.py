import flax.linen as nn
import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from hke_jax import Config, InputError
from hke_jax.data.inputs import Inputs
from hke_jax.encoders import networks
from hke_jax.models.metric.encoder import Encoder

KEY = jax.random.key(0)
_rng = np.random.default_rng(0)
FEATURES = Inputs(6, features=_rng.normal(50, 9, (6, 4)).astype(np.float32))
IMAGES = Inputs(6, images=_rng.integers(256, size=(6, 5, 7, 3), dtype=np.uint8))


@pytest.mark.parametrize(
    ("inputs", "network"),
    [(FEATURES, networks.MLP), (IMAGES, networks.SmallCNN), (Inputs(6), networks.EmbeddingTable)],
)
def test_the_network_suits_the_items(inputs, network):
    assert type(Encoder.build(Config(), inputs).module) is network


@pytest.mark.parametrize(("name", "inputs"), [("mlp", FEATURES), ("mlp", IMAGES), ("cnn", IMAGES)])
def test_input_is_standardised(name, inputs):
    values = Encoder.build(Config(encoder=name), inputs).values(inputs)
    assert_allclose([values.mean(), values.std()], [0, 1], atol=1e-5)


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [(FEATURES, FEATURES.features), (IMAGES, IMAGES.images / 255), (Inputs(3), [0, 1, 2])],
)
def test_a_module_of_ones_own_gets_the_items_as_they_are(inputs, expected):
    assert_allclose(Encoder.build(Config(), inputs, nn.Dense(2)).values(inputs), expected, rtol=1e-6)


@pytest.mark.parametrize("name", ["cnn", "resnet20"])
@pytest.mark.parametrize("shape", [(1, 1, 1), (5, 7, 3), (33, 70, 4)])
def test_pictures_of_any_size_fit(name, shape):
    inputs = Inputs(2, images=np.zeros((2, *shape), np.uint8))
    encoder = Encoder.build(Config(encoder=name, dimension=5), inputs)
    assert jax.eval_shape(encoder.module.init_with_output, KEY, encoder.values(inputs))[0].shape == (2, 5)


def test_an_embedding_depends_on_its_item_alone():
    encoder = Encoder.build(Config(dropout=0.5, sigmoid=True), IMAGES)
    variables = encoder.init(KEY, encoder.values(IMAGES))
    embeddings = encoder.embed(variables, encoder.values(IMAGES))
    assert np.all((embeddings > 0) & (embeddings < 1))
    assert_allclose(encoder.embed_new(variables, Inputs(1, images=IMAGES.images[4:5])), embeddings[4:5], 1e-5)


def test_many_items_are_embedded_in_order():
    values = np.arange(1100, dtype=np.float32)[:, None]
    encoder = Encoder(nn.Dense(1, use_bias=False), takes_images=False)
    assert_allclose(encoder.embed({"params": {"kernel": np.full((1, 1), 2.0)}}, values), 2 * values)


@pytest.mark.parametrize(
    ("name", "inputs", "cause"), [("cnn", FEATURES, "pictures"), ("mlp", Inputs(6), "features")]
)
def test_a_network_that_cannot_take_the_items_is_refused(name, inputs, cause):
    with pytest.raises(InputError, match=f"'{name}' needs {cause}"):
        Encoder.build(Config(encoder=name), inputs)


@pytest.mark.parametrize(
    ("module", "cause"),
    [
        (nn.Dense(2), r"must give \[items, dimension\]"),
        (nn.Dropout(0.0, deterministic=True), "no parameters"),
        (nn.Dense, "Flax module"),
    ],
)
def test_an_unusable_module_is_refused(module, cause):
    with pytest.raises(InputError, match=cause):
        encoder = Encoder.build(Config(), IMAGES, module)
        encoder.embed(encoder.init(KEY, encoder.values(IMAGES)), encoder.values(IMAGES))
