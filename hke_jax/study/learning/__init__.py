"""Keeping the models up to date with the answers."""
