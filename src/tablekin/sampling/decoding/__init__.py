"""Constrained decoding: draws a part's rows field by field, within their constraints."""
