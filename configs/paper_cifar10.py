"""Yin et al. on 1,000 CIFAR-10 images, with a small CNN and a schedule that suits two cores.

    hke run --config=paper_cifar10

It takes 75 seconds on two cores, after the download, and ends at a hierarchy purity of about 95.
"""

from hke_jax.config import PIXELS, Config


def get_config() -> Config:
    return Config(
        items="tfds:cifar10",
        items_per_class=100,
        participant="cifar10_p1",
        budget=4000,
        first_round=1000,
        round_size=600,
        round_growth=0.0,
        strategy="paper",
        backbone=PIXELS,
        encoder="cnn",
        dimension=8,
        dropout=0.4,
        margin_gain=0.35,
        proposals_per_node=2000,
        tree_tolerance=0.1,
        steps=160,
        learning_rate=0.025,
    )
