"""Real parts for tests and benchmarks: programs, processes, Postgres and agents. Nothing here needs pytest."""
