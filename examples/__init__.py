"""Each example runs from the repository's root, as in `python -m examples.pipeline`."""
