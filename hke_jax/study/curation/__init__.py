"""What people have stated, and the labels that follow from it and from a model."""
