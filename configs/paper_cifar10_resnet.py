"""Yin et al. on 1,000 CIFAR-10 images with their ResNet-20, in large batches, for an accelerator.

    hke run --config=paper_cifar10_resnet

Its running time and score on an accelerator have not been measured.
"""

from hke_jax.config import Config, load_config


def get_config() -> Config:
    return load_config("paper_cifar10").replace(
        encoder="resnet20",
        margin_gain=0.5,
        proposals_per_node=600,
        dimension=64,
        dropout=0.2,
        sigmoid=True,
        steps=500,
        learning_rate=3e-3,
    )
