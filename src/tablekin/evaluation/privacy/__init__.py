"""How much of the real subjects the synthetic data gives away."""
