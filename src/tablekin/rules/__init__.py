"""Rules that rows obey: declared in SQL, or discovered in the data."""
