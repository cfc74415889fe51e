"""Tables, transactions and the change log, on Postgres and SQLite."""
