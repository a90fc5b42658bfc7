"""The jitted step and the fit."""
