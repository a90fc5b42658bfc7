"""The default strategy's model: items in leaves, and a tree above the leaves."""
