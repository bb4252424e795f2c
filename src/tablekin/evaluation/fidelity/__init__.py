"""How close the synthetic data's statistics are to the real ones."""
