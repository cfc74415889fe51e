"""Search by words and by meaning. Only `model`, `bert`, `graph`, `download` and `matrix` import heavy libraries."""
