"""The `rows` network: one position for each row of a family, and a small decoder across its fields."""
