"""Chooses each row's further parents, and repairs the links that break a key."""
