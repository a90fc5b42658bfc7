"""Several people: their records and reliability."""

from hke_jax.study.people.comparison import agreement, consistency, disagreements, records, trees

__all__ = ["agreement", "consistency", "disagreements", "records", "trees"]
