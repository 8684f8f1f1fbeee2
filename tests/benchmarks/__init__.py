"""Speed and accuracy beside other packages. Run `python -m tests.benchmarks --help`."""
