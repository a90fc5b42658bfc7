"""Simulated studies, and the tables made from them."""
