"""The formats of a study's file, and the steps from each to the next."""
