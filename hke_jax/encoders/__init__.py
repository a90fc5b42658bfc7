"""Flax modules and pretrained backbones."""
