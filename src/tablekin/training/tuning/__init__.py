"""Searches the training settings with Ray Tune, which is imported only when that begins."""
