"""Conditional sampling: `where`, weights and given rows."""
