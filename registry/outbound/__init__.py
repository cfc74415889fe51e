"""Every request that the registry itself makes, held to the address policy."""
