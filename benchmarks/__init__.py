"""Speed and accuracy against peers, from the same run. See docs/benchmarks.md."""
