"""Draws a part's rows field by field, within their constraints."""
