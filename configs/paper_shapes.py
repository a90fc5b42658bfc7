"""Yin et al. on the 135 generated shapes. A person answered in the paper; here a virtual participant does.

    hke run --config=paper_shapes

It takes about 12 seconds on one core, once compiled, and ends at a hierarchy purity of about 98.
"""

from hke_jax.config import Config, load_config


def get_config() -> Config:
    return load_config("paper_cifar10").replace(
        items="shapes",
        items_per_class=0,
        participant="shapes",
        budget=1800,
        first_round=300,
        round_size=300,
        margin=0.2,
    )
