"""Text that is to fit on one screen. Lines are left for the terminal to wrap, so that they can be searched."""

from rich.cells import cell_len

COLUMNS = 120
ROWS = 23  # and the prompt
GAP = " [...] "


def rows_of(line: str) -> int:
    return max(-(-cell_len(line) // COLUMNS), 1)


def shortened(text: str, columns: int) -> str:
    """Without its middle if need be: a message begins with the place and ends with the remedy."""
    kept, short = min(len(text), columns), text
    while cell_len(short) > columns and kept > 0:
        kept -= 1
        end = kept // 3
        short = text[: kept - end] + GAP + text[len(text) - end :]
    return short
