"""How many rows each table gets, and how many each parent."""
