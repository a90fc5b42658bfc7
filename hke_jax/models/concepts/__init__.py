"""The model of crisp concepts."""
