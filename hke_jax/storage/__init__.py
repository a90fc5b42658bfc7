"""The study's database and its checkpoints."""
