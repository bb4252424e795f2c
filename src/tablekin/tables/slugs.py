"""A table's name may be anything. Its slug stands for it in the names of nodes, datasets and a model's files."""

import hashlib
import re

LONGEST = 60


def slug(table: str) -> str:
    """The name in `[a-z0-9_]`, with a short hash where that changed it. Saved models depend on it."""
    plain = re.sub(r"[^a-z0-9]+", "_", table.lower()).strip("_")[:LONGEST]
    if plain and plain == table:
        return plain
    return f"{plain or 'table'}_{hashlib.blake2b(table.encode(errors='replace'), digest_size=3).hexdigest()}"
