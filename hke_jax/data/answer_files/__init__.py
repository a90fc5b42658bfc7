"""Answers that were collected with other tools."""
