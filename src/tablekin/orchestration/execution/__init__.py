"""Runs nodes in threads, in processes or on Ray, and skips those that have not changed."""
