"""Checks a schema against its data, and decides what becomes of rows that break a key."""
