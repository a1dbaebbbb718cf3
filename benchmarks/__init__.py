"""Speed, as ratios to baselines in the same run. Run `python -m benchmarks --help`."""
