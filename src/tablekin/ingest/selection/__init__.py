"""The rows and columns that filters, fractions, `drop` and `derive` leave."""
