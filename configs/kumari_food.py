"""Kumari et al. on the tastes of 73 dishes: a 6-6-12-12 network, and 500 anchored questions a round.

    hke reproduce kumari --only=food73 --data=DIR

A fold takes about 7 seconds on one core, and ends at 78% test accuracy.
"""

from hke_jax.config import Config


def get_config() -> Config:
    return Config(
        strategy="decorrelated",
        budget=20_000,
        first_round=200,
        round_size=500,
        round_growth=0.0,
        encoder="mlp",
        widths="6,12",
        dimension=12,
        loss="exponential",
        squared=True,
        margin_gain=0.0,
        steps=150,
        batch_size=1024,
        learning_rate=1e-2,
    )
