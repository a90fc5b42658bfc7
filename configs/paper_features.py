"""The method of Yin et al. on any items' features: the baseline of `hke reproduce few_answers`.

    hke run --config=paper_features --items=digits --participant=digits --config.backbone=pixels

docs/measurements.md has its scores.
"""

from hke_jax.config import Config


def get_config() -> Config:
    return Config(
        strategy="paper",
        first_round=100,
        round_size=100,
        round_growth=0.25,
        dimension=8,
        dropout=0.1,
        steps=100,
        learning_rate=3e-3,
        proposals_per_node=150,
    )
