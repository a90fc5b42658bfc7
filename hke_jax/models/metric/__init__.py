"""The papers' strategies, which train an encoder."""
