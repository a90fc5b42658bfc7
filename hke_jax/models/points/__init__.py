"""One point an item, fitted in a fraction of a second."""
