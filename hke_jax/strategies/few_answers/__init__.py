"""The default strategy: a belief over trees of blocks, and over each item's block."""
