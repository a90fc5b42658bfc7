"""What to ask next, and how to learn from the answers."""
