"""Text that is to fit on one screen. Lines are left for the terminal to wrap, so that they can be searched."""

from rich.cells import cell_len

COLUMNS = 120
ROWS = 23  # and the prompt


def rows_of(line: str) -> int:
    return max(-(-cell_len(line) // COLUMNS), 1)
