"""The rows that are held out of training, and the bins that they must cover."""
