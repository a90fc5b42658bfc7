"""scikit-learn's 1,797 handwritten digits, from their pixels, with no download.

    hke run

It takes 50 seconds on two cores, and ends at 100 on both purities and on node F1.
"""

from hke_jax.config import PIXELS, Config


def get_config() -> Config:
    return Config(items="digits", participant="digits", backbone=PIXELS)
