"""Kumari et al. on 1,080 recordings of surfaces, with a 32-32-64-32 network.

    hke reproduce kumari --only=haptic1080 --data=DIR

A fold takes about 8 seconds on one core, and ends at 88% test accuracy.
"""

from hke_jax.config import Config, load_config


def get_config() -> Config:
    return load_config("kumari_food").replace(first_round=400, widths="32,64", dimension=32, steps=100)
