"""scikit-learn's 1,797 handwritten digits, from their pixels, with no download.

hke run
"""

from hke_jax.config import PIXELS, Config


def get_config() -> Config:
    return Config(items="digits", participant="digits", backbone=PIXELS)
