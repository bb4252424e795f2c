"""Parses SQL text with sqlglot, and translates it into typed terms."""
