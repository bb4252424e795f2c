"""The scores as a summary, and as one HTML page."""
