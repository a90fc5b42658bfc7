"""Speed and memory, beside baselines. `make bench` runs them, and docs/speed.md has the figures."""
