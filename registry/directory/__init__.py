"""The read model: every agent, in memory, kept current from the change log."""
