"""Screens, their kinds and their answers."""
