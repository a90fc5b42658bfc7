"""Trees of virtual participants: an object names groups, a list holds siblings, a string is a class."""
