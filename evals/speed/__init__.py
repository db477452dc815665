"""Speed and memory benchmarks, each one command."""
