"""The smooth model of graded similarity."""
