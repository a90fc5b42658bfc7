"""Trainable encoders. Each maps a batch of items to `[batch, dimension]`."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

# Random distances much wider than the margin would satisfy half the answers by chance, and stay.
_OUTPUT_SCALE = 0.2


class Head(nn.Module):
    """The last layer. It has no bias, because distances ignore one."""

    dimension: int
    dropout: float = 0.0
    sigmoid: bool = False

    @nn.compact
    def __call__(self, hidden: Float[Array, "batch hidden"], train: bool) -> Float[Array, "batch dim"]:
        hidden = nn.Dropout(self.dropout, deterministic=not train)(hidden)
        embeddings = nn.Dense(self.dimension, use_bias=False, precision="highest")(hidden)
        return nn.sigmoid(embeddings) if self.sigmoid else _OUTPUT_SCALE * embeddings


def _batch_norm(x: Array, train: bool) -> Array:
    # A round has few steps, so the running statistics must follow quickly.
    return nn.BatchNorm(use_running_average=not train, momentum=0.8)(x)


def _normed_conv(x: Array, width: int, stride: int, train: bool, side: int = 3) -> Array:
    return _batch_norm(nn.Conv(width, (side, side), stride, use_bias=False)(x), train)


def _tiles(x: Float[Array, "batch height width channels"]) -> Float[Array, "batch rows columns 4*channels"]:
    """Each 2 x 2 tile of pixels as one vector."""
    x = jnp.pad(x, [(0, 0), (0, x.shape[1] % 2), (0, x.shape[2] % 2), (0, 0)])
    batch, rows, columns = len(x), x.shape[1] // 2, x.shape[2] // 2
    return x.reshape(batch, rows, 2, columns, -1).swapaxes(2, 3).reshape(batch, rows, columns, -1)


class SmallCNN(nn.Module):
    """Three convolutions, with kernels and strides of 4, 2 and 2 pixels: small enough for two cores.

    They are written as products over tiles, whose gradient on CPU is several times faster than `nn.Conv`'s.
    """

    head: Head

    @staticmethod
    def patches(
        x: Float[Array, "batch height width channels"],
    ) -> Float[Array, "batch rows columns 16 patch"]:
        """The first layer's windows, ordered so that each later layer's are neighbours in memory.

        The network takes these in place of pictures, which saves cutting them again at every step.
        """
        x = _tiles(_tiles(_tiles(_tiles(x))))
        return x.reshape(*x.shape[:3], 16, -1)

    @nn.compact
    def __call__(self, x: Float[Array, "batch ..."], train: bool = False) -> Array:
        x = self.patches(x) if x.ndim == 4 else x
        grid, inputs = x.shape[:3], x.shape[-1]
        for width in (32, 64, 128):
            x = nn.relu(_batch_norm(nn.Dense(width, use_bias=False)(x.reshape(-1, inputs)), train))
            inputs = 4 * width
        x = x.reshape(*grid, -1)
        # Larger pictures are pooled to the 2 x 2 grid that 32 pixels give.
        window = tuple(-(-side // 2) for side in x.shape[1:3])
        if window != (1, 1):
            x = nn.avg_pool(x, window, window, "SAME")
        return self.head(x.reshape(len(x), -1), train)


class ResNet20(nn.Module):
    """The CIFAR network of He et al. (2016), which Yin et al. use."""

    head: Head

    @nn.compact
    def __call__(self, x: Float[Array, "batch height width channels"], train: bool = False) -> Array:
        x = nn.relu(_normed_conv(x, 16, 1, train))
        for width in (16, 16, 16, 32, 32, 32, 64, 64, 64):
            stride = 1 if width == x.shape[-1] else 2
            residual = _normed_conv(nn.relu(_normed_conv(x, width, stride, train)), width, 1, train)
            x = nn.relu(residual + (x if stride == 1 else _normed_conv(x, width, stride, train, side=1)))
        return self.head(jnp.mean(x, axis=(1, 2)), train)


class MLP(nn.Module):
    """ReLU layers over features."""

    head: Head
    widths: tuple[int, ...]

    @nn.compact
    def __call__(self, x: Float[Array, "batch features"], train: bool = False) -> Array:
        for width in self.widths:
            x = nn.relu(nn.Dense(width)(x))
        return self.head(x, train)


class EmbeddingTable(nn.Module):
    """A free point for each item, looked up by its number."""

    head: Head
    size: int

    @nn.compact
    def __call__(self, numbers: Int[Array, " batch"], train: bool = False) -> Array:
        rows = nn.Embed(self.size, self.head.dimension, embedding_init=nn.initializers.normal(0.3))
        return self.head(rows(numbers), train)
