"""Everything that answers HTTP. It reaches the rest of the registry only through `operations`."""
