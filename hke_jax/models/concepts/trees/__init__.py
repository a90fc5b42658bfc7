"""The posterior over trees of the leaves: its sampler, the tree that is shown, and what to ask about it."""
