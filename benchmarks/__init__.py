"""Speed and memory, beside baselines. `make bench` runs them, and docs/measurements.md has the figures."""
