"""The settings that every other config starts from. `hke run --help` describes each."""

from hke_jax.config import Config


def get_config() -> Config:
    return Config()
