"""Yin et al. on 900 Fashion-MNIST images. A person answered in the paper; here a virtual participant does.

    hke run --config=paper_fashion_mnist

It takes about 50 seconds on one core, after the download, and ends at a hierarchy purity of about 96.
"""

from hke_jax.config import Config, load_config


def get_config() -> Config:
    return load_config("paper_cifar10").replace(
        items="tfds:fashion_mnist",
        items_per_class=90,
        participant="fashion_mnist",
        budget=1800,
        first_round=600,
    )
