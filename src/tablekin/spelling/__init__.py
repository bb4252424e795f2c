"""Text to typed values and back, in the source's own spelling."""

from tablekin.spelling.parsing import parse
from tablekin.spelling.writing import spell, spell_typed

__all__ = ["parse", "spell", "spell_typed"]
