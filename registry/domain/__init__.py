"""The registry's rules, as records and pure functions."""
