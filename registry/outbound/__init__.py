"""Every request that the registry itself makes. All of them obey the address policy."""
