"""The baselines of Yin et al.: representations that no answer shapes."""

import jax
import numpy as np
import optax
from jaxtyping import Array, Float, PRNGKeyArray, UInt8
from PIL import Image
from sklearn.cluster import MiniBatchKMeans

from hke_jax.config import Config
from hke_jax.data.inputs import Inputs
from hke_jax.data.labels import Classes
from hke_jax.models.metric.encoder import Encoder, Variables, apply
from hke_jax.models.metric.fit import Recipe

Images = UInt8[np.ndarray, "items height width channels"]

_WORDS = 100
# SIFT finds hardly a keypoint at 32 pixels.
_ENLARGEMENT = 4


def sift_descriptors(images: Images) -> list[Float[np.ndarray, "keypoints 128"]]:
    """Needs scikit-image."""
    from skimage.feature import SIFT

    def describe(image: np.ndarray) -> np.ndarray:
        grey = Image.fromarray(image.squeeze()).convert("L")
        sift = SIFT(upsampling=1)
        try:
            sift.detect_and_extract(
                np.asarray(grey.resize((_ENLARGEMENT * grey.width, _ENLARGEMENT * grey.height)))
            )
        except RuntimeError:  # It found no keypoint.
            return np.zeros((0, 128), np.float32)
        return sift.descriptors.astype(np.float32)

    return [describe(image) for image in images]


def bags_of_words(
    descriptors: list[Float[np.ndarray, "keypoints 128"]], seed: int
) -> Float[np.ndarray, "items words"]:
    """Each image's counts of visual words, scaled to unit length."""
    pooled = np.concatenate(descriptors)
    words = MiniBatchKMeans(min(_WORDS, len(pooled)), n_init=3, random_state=seed).fit_predict(pooled)
    counts = np.zeros((len(descriptors), _WORDS))
    np.add.at(counts, (np.repeat(np.arange(len(descriptors)), list(map(len, descriptors))), words), 1)
    return counts / np.maximum(np.linalg.norm(counts, axis=1, keepdims=True), 1)


def supervised_activations(
    config: Config, images: Images, classes: Classes, seed: int
) -> Float[np.ndarray, "items classes"]:
    """The last activation, a softmax, of the config's network after training on the class labels."""
    names, labels = np.unique(classes, return_inverse=True)
    inputs = Inputs(len(images), images=images)
    encoder = Encoder.build(config.replace(dimension=len(names), sigmoid=False), inputs)
    values, optimizer = encoder.values(inputs), Recipe.of(config).optimizer()

    @jax.jit
    def step(
        key: PRNGKeyArray, variables: Variables, state: optax.OptState, values: Array
    ) -> tuple[Variables, optax.OptState]:
        def objective(params: Variables) -> tuple[Array, Variables]:
            logits, statistics = apply(
                encoder.module,
                {**variables, "params": params},
                values,
                True,
                rngs={"dropout": key},
                mutable=["batch_stats"],
            )
            return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean(), statistics

        gradients, statistics = jax.grad(objective, has_aux=True)(variables["params"])
        updates, state = optimizer.update(gradients, state)
        return {**statistics, "params": optax.apply_updates(variables["params"], updates)}, state

    first, *keys = jax.random.split(jax.random.key(seed), config.steps + 1)
    variables, on_device = encoder.init(first, values), jax.device_put(values)
    state = optimizer.init(variables["params"])
    for key in keys:
        variables, state = step(key, variables, state, on_device)
    return np.asarray(jax.nn.softmax(encoder.embed(variables, values)))
