"""A plain embedding of answers collected elsewhere, for when the default's sampling takes too long.

    hke fit --config=quick_fit --answers=responses.csv --workdir=study

docs/measurements.md has its time, beside the default's and t-STE's.
"""

from hke_jax.config import Config


def get_config() -> Config:
    return Config(strategy="points", dimension=10, steps=80, tree_builder="average")
