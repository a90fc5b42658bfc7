"""The kinds of screen, each in one record, and batches of screens as arrays of fixed shapes."""
