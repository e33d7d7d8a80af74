"""Random calls, checked against PyTorch: `python -m tests.differential --help`."""
