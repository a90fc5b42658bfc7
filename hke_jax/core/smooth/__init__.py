"""The smooth model: graded similarity, sampled by Langevin dynamics."""
