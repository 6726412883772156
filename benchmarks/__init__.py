"""Each feature timed beside its peer, in one run: `python -m benchmarks`."""
