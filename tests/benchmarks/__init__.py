"""The benchmark. Every figure is a ratio of medians, taken from interleaved rounds of one run."""
