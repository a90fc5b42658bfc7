"""DINOv2 (Oquab et al., 2023): a vision transformer whose class token describes a picture."""

import functools
from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8

from hke_jax.encoders.hub import ModelFiles
from hke_jax.encoders.pooling import Tokens
from hke_jax.encoders.pretrained import Attention, FeedForward, Params, Weights, batched, read_model

SIDE = 224
_REMEDY = "name a DINOv2 model's folder with --config.backbone, or use --config.backbone=pixels"
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


class Dinov2(nn.Module):
    """A call is `embed`, `blocks` and `pool` in turn, each of which can be applied alone."""

    width: int
    depth: int
    heads: int
    hidden: int
    patch: int
    epsilon: float

    def setup(self) -> None:
        tokens = 1 + (SIDE // self.patch) ** 2
        self.class_token = self.param("class_token", nn.initializers.zeros, (1, 1, self.width))
        self.positions = self.param("positions", nn.initializers.zeros, (tokens, self.width))
        self.patches, self.norm = nn.Dense(self.width), nn.LayerNorm(self.epsilon)
        for layer in range(self.depth):
            setattr(self, f"attention_norm{layer}", nn.LayerNorm(self.epsilon))
            setattr(self, f"attention{layer}", Attention(self.heads))
            setattr(self, f"mlp_norm{layer}", nn.LayerNorm(self.epsilon))
            setattr(self, f"mlp{layer}", FeedForward(self.hidden))

    def __call__(self, images: UInt8[Array, "batch side side 3"]) -> Float[Array, "batch width"]:
        return self.pool(self.blocks(self.embed(images)))

    def embed(self, images: UInt8[Array, "batch side side 3"]) -> Tokens:
        batch, grid = len(images), images.shape[1] // self.patch
        pixels = (images / 255 - _IMAGENET_MEAN) / _IMAGENET_DEVIATION
        patches = pixels.reshape(batch, grid, self.patch, grid, -1).swapaxes(2, 3).reshape(batch, grid**2, -1)
        return jnp.concatenate([self.class_token.repeat(batch, 0), self.patches(patches)], 1) + self.positions

    def blocks(self, x: Tokens, start: int = 0, stop: int | None = None) -> Tokens:
        for layer in range(self.depth)[start:stop]:
            # Only the class token is read, so the last layer computes no other.
            kept = 1 if layer == self.depth - 1 else x.shape[1]
            tokens = getattr(self, f"attention_norm{layer}")(x)
            x = x[:, :kept] + getattr(self, f"attention{layer}")(tokens[:, :kept], tokens)
            x += getattr(self, f"mlp{layer}")(getattr(self, f"mlp_norm{layer}")(x))
        return x

    def pool(self, x: Tokens) -> Float[Array, "batch width"]:
        return self.norm(x[:, 0])


def batch_size() -> int:
    """Small on a CPU, where larger batches are no faster."""
    return (4 if jax.default_backend() == "cpu" else 64) * jax.device_count()


def encode(model: str, images: UInt8[np.ndarray, "items 224 224 3"]) -> Float[np.ndarray, "items width"]:
    """The class token after the last layer norm. `model` is a hub name or a folder."""
    return _compiled(model)(batch_size(), images)


@functools.lru_cache(maxsize=1)
def _compiled(model: str) -> Callable[..., np.ndarray]:
    module, params = load(model)
    return batched(module.apply, params)


def load(model: str) -> tuple[Dinov2, Params]:
    """The network and its parameters, for pictures of `SIDE` pixels."""
    with read_model(ModelFiles(model, _REMEDY), "dinov2") as (config, weights):
        module = Dinov2(
            width=config["hidden_size"],
            depth=config["num_hidden_layers"],
            heads=config["num_attention_heads"],
            hidden=int(config["hidden_size"] * config["mlp_ratio"]),
            patch=config["patch_size"],
            epsilon=config["layer_norm_eps"],
        )
        return module, _params(weights, module)


def _params(weights: Weights, module: Dinov2) -> Params:
    projection = "embeddings.patch_embeddings.projection"
    params: Params = {
        "patches": {
            "kernel": weights[f"{projection}.weight"].transpose(2, 3, 1, 0).reshape(-1, module.width),
            "bias": weights[f"{projection}.bias"],
        },
        "class_token": weights["embeddings.cls_token"],
        "positions": _resized(weights["embeddings.position_embeddings"][0], SIDE // module.patch),
        "norm": weights.norm("layernorm"),
    }
    for layer in range(module.depth):
        name = f"encoder.layer.{layer}"
        attention = weights.attention(f"{name}.attention.attention", f"{name}.attention.output.dense")
        mlp = {"up": weights.dense(f"{name}.mlp.fc1"), "down": weights.dense(f"{name}.mlp.fc2")}
        # Each branch ends in a scale for every channel, which folds into the layer before it.
        for dense, scale in ((attention["output"], "layer_scale1"), (mlp["down"], "layer_scale2")):
            dense.update({key: each * weights[f"{name}.{scale}.lambda1"] for key, each in dense.items()})
        params |= {
            f"attention_norm{layer}": weights.norm(f"{name}.norm1"),
            f"attention{layer}": attention,
            f"mlp_norm{layer}": weights.norm(f"{name}.norm2"),
            f"mlp{layer}": mlp,
        }
    return params


def _resized(positions: Float[np.ndarray, "old width"], grid: int) -> Float[np.ndarray, "new width"]:
    """Position embeddings for another grid of patches, by PyTorch's bicubic kernel; JAX's is softer."""
    old = round((len(positions) - 1) ** 0.5)
    centres = (np.arange(grid) + 0.5) * old / grid - 0.5
    taps = np.floor(centres)[:, None] + np.arange(-1, 3)
    d, a = np.abs(taps - centres[:, None]), -0.75
    kernel = np.where(d <= 1, ((a + 2) * d - (a + 3)) * d**2 + 1, a * (((d - 5) * d + 8) * d - 4))
    matrix = np.einsum("nt,nto->no", kernel, np.eye(old)[taps.clip(0, old - 1).astype(int)])
    resized = np.einsum("yi,xj,ijw->yxw", matrix, matrix, positions[1:].reshape(old, old, -1), optimize=True)
    return np.concatenate([positions[:1], resized.reshape(grid**2, -1)], dtype=np.float32)
