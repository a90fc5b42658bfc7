"""Trees, how they are built and how they are scored, on the host."""
