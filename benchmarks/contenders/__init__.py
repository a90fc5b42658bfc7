"""The same work by each contender. A function takes a case's inputs, and returns the work to time."""
