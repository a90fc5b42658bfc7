"""What to ask: candidates of each kind of screen, and the choice among them."""
