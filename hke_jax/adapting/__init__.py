"""Training an encoder on what people said, and a classifier of new items on its features."""
