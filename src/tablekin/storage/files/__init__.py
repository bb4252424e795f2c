"""File formats, and folders of files."""
