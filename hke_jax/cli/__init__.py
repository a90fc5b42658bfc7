"""The hke command."""
