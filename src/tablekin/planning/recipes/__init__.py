"""How made-up values depend on the rest of their row and on its parents. No network sees any of it."""
