"""Guesses what the schema does not declare: kinds, keys, owners, subjects and lookup tables."""
