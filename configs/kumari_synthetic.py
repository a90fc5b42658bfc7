"""Kumari et al. on 100 normal points under a random metric, with a fifth of the answers flipped.

    hke reproduce kumari --only=synthetic

A fold takes about a second on one core, and ends at 82% test accuracy.
"""

from hke_jax.config import Config, load_config


def get_config() -> Config:
    return load_config("kumari_food").replace(
        budget=3000, round_size=200, widths="32", dimension=10, steps=100, learning_rate=3e-3
    )
