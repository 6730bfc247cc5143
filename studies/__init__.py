"""A study's life: its protocol, the intake of its data, the vault, and the record in DuckDB."""
