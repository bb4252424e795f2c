"""Other ways to make a column's text, in the order in which to try them where a rule refuses the usual one."""

from collections.abc import Iterator, Sequence
from itertools import product

from tablekin.columns.fakers.numbers import Numbers
from tablekin.columns.fakers.patterns import Patterned, size
from tablekin.columns.fakers.regexes import matching
from tablekin.columns.fakers.standin import Maker, StandIn, Worded, Written

REPEATS = (8, 6, 4, 12, 16, 24, 32, 64, 128, 256, 3, 2, 1)


def variants(standin: StandIn, regexes: Sequence[str]) -> Iterator[StandIn]:
    """Its own texts as slugs and as identifiers, then random letters that match an expression, then any letters."""
    maker, makers = standin.maker, list[Maker]()
    is_words = isinstance(maker, Worded)
    is_code = (isinstance(maker, Patterned) and not maker.closed) or (isinstance(maker, Numbers) and maker.prefix)
    if not (is_words or is_code or maker.form in ("template", "mixture")):
        return
    if is_words:
        words = standin.model_copy(update={"maker": maker.model_copy(update={"case": "lower"}), "blank_share": 0})
        makers += [Written(pieces=(words.model_copy(update={"listed": ()}),), escapes=to) for to in ("slug", "word")]
    most = getattr(maker, "max_length", None)
    patterns = dict.fromkeys(matching(regex, repeats) for regex, repeats in product((*regexes, ""), REPEATS))
    makers += [
        Patterned(patterns=(pattern,), unique=standin.unique, max_length=most, caseless=True)
        for pattern in patterns
        if size(pattern) > 1 and len(pattern) <= (most or len(pattern))
    ]
    yield from (standin.model_copy(update={"maker": each, "listed": ()}) for each in makers)
