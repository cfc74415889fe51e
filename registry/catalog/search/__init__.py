"""Search by words and by meaning. Only `model`, `bert`, `download` and `matrix` import the model's heavy libraries."""
