"""SQL's named functions. Each takes the builder, the call's node, and the values of its operands."""

import time
from collections.abc import Callable
from functools import reduce

from sqlglot import exp

from tablekin.errors import TablekinError
from tablekin.expressions.ast import Constant, Term, call, constant_value
from tablekin.expressions.sql import calendar
from tablekin.expressions.sql.builder import Builder
from tablekin.expressions.sql.syntax import arguments, function_name, glob_regex, like_pattern, unsupported
from tablekin.expressions.sql.typed import MOMENTS, NULL, Value, alike, arithmetic, from_literal, number
from tablekin.tables.dates import DAY

Function = Callable[[Builder, exp.Expr, list[Value]], Value]


def operands(node: exp.Expr) -> list[exp.Expr]:
    """The arguments that are values, and not units of time. An unknown function is refused first."""
    if function_name(node) not in FUNCTIONS:
        raise unsupported(node)
    return [each for each in arguments(node) if not isinstance(each, exp.Var)]


def apply(builder: Builder, node: exp.Expr, values: list[Value]) -> Value:
    function, counts = FUNCTIONS[function_name(node)]
    if len(values) not in counts:
        raise unsupported(node, "has the wrong number of arguments")
    return function(builder, node, values)


def _literal(value: Value, type: type[str] | type[int]) -> str | int:
    if type is str and isinstance(value.text, str):
        return value.text
    if type is int and value.type == "number" and (whole := constant_value(value.term)) is not None:
        return int(whole)
    raise TablekinError("Patterns, positions and lengths in functions of text must be written out, not computed.")


def _moment(value: Value) -> Term:
    value = from_literal(value.text, "date") if isinstance(value.text, str) else value
    if value.type not in (*MOMENTS, "time", "span", "null"):
        raise TablekinError(f"It uses a {value.type} as a date.")
    return value.term


def _numeric(make: Callable[..., Term]) -> Function:
    def function(builder: Builder, node: exp.Expr, values: list[Value]) -> Value:
        values = [builder.quantity(value) for value in values]
        if values[0].type == "span" and function_name(node) == "abs":
            return Value("span", make(values[0].term))
        return Value("number", make(*(alike(value, Value("number"))[0].term for value in values)))

    return function


def _text(name: str, *options: type[str] | type[int], gives: str = "text") -> Function:
    def function(builder: Builder, node: exp.Expr, values: list[Value]) -> Value:
        operands = [values[0], *map(_literal, values[1:], options)]
        if gives == "text":
            return builder.text(name, *operands)
        return Value("boolean" if gives == "boolean" else "number", builder.of_text(name, *operands))

    return function


def _pattern(name: str, convert: Callable[[str, exp.Expr], str]) -> Function:
    def function(builder: Builder, node: exp.Expr, values: list[Value]) -> Value:
        return Value("boolean", builder.of_text(name, values[0], convert(str(_literal(values[1], str)), node)))

    return function


def _like(pattern: str, node: exp.Expr) -> str:
    return like_pattern(pattern, node.parent.expression.name if isinstance(node.parent, exp.Escape) else "")


def _trim(builder: Builder, node: exp.Expr, values: list[Value]) -> Value:
    name = {"LEADING": "ltrim", "TRAILING": "rtrim"}.get(str(node.args.get("position")), "trim")
    return builder.text(name, values[0], _literal(values[1], str) if values[1:] else " ")


def _coalesce(builder: Builder, node: exp.Expr, values: list[Value]) -> Value:
    def pair(first: Value, second: Value) -> Value:
        first, second = alike(first, second)
        if "text" in (first.type, second.type):
            return builder.text("coalesce", first, second)
        return Value(builder.choose(first.term, first, second).type, call("coalesce", first.term, second.term))

    return reduce(pair, values)


def _extreme(builder: Builder, node: exp.Expr, values: list[Value]) -> Value:
    def pair(first: Value, second: Value) -> Value:
        first, second = map(builder.quantity, alike(first, second))
        return Value(builder.choose(first.term, first, second).type, call(node.key, first.term, second.term))

    return reduce(pair, values)


def _count_known(builder: Builder, node: exp.Expr, values: list[Value]) -> Value:
    known = reduce(lambda first, second: call("+", first, second), map(builder.known, values))
    return Value("number", known if function_name(node) == "numnonnulls" else call("-", len(values), known))


def _part(builder: Builder, node: exp.Expr, values: list[Value]) -> Value:
    named = {"extract": node.name, "datepart": values[0].text}
    return Value("number", calendar.part_of(_moment(values[-1]), str(named.get(name := function_name(node), name))))


def _difference(builder: Builder, node: exp.Expr, values: list[Value]) -> Value:
    end, start = (calendar.periods(_moment(value), node.text("unit") or "day") for value in values)
    return Value("number", call("-", end, start))


def _truncate(builder: Builder, node: exp.Expr, values: list[Value]) -> Value:
    moment = next(value for value in reversed(values) if value.text != node.text("unit"))
    return calendar.truncated(_moment(moment), node.text("unit") or "day")


def _towards_zero(term: Term) -> Term:
    return call("if", call("<", term, 0), call("ceil", term), call("floor", term))


def _today(builder: Builder, node: exp.Expr, values: list[Value]) -> Value:
    """The day on which the rule is read, so that a day's runs agree."""
    return number(time.time() // DAY * DAY, "date")


ONE, TWO, MANY = range(1, 2), range(2, 3), range(1, 1000)
NO_DIGITS = Constant(value=0)

# For each name, the function and how many operands it takes.
FUNCTIONS: dict[str, tuple[Function, range]] = {
    "abs": (_numeric(lambda a: call("abs", a)), ONE),
    "floor": (_numeric(lambda a: call("floor", a)), ONE),
    "ceil": (_numeric(lambda a: call("ceil", a)), ONE),
    "trunc": (_numeric(_towards_zero), ONE),
    "round": (_numeric(lambda a, digits=NO_DIGITS: call("round", a, digits)), range(1, 3)),
    "sign": (_numeric(lambda a: call("-", call(">", a, 0), call("<", a, 0))), ONE),
    "sqrt": (_numeric(lambda a: call("power", a, 0.5)), ONE),
    "pow": (_numeric(lambda a, b: call("power", a, b)), TWO),
    "ln": (_numeric(lambda a: call("ln", a)), ONE),
    "exp": (_numeric(lambda a: call("exp", a)), ONE),
    "intdiv": (_numeric(lambda a, b: _towards_zero(call("/", a, b))), TWO),
    "coalesce": (_coalesce, MANY),
    "nullif": (lambda builder, _, values: builder.choose(builder.compare("=", *values), NULL, values[0]), TWO),
    **dict.fromkeys(("least", "greatest"), (_extreme, MANY)),
    **dict.fromkeys(("numnonnulls", "numnulls"), (_count_known, MANY)),
    "like": (_pattern("like", _like), TWO),
    "ilike": (_pattern("ilike", _like), TWO),
    "glob": (_pattern("matches", lambda pattern, _: glob_regex(pattern)), TWO),
    "regexplike": (_pattern("matches", lambda pattern, _: pattern), TWO),
    "regexpilike": (_pattern("matches", lambda pattern, _: f"(?i){pattern}"), TWO),
    "regexpfullmatch": (_pattern("matches", lambda pattern, _: f"^(?:{pattern})$"), TWO),
    "startswith": (_text("starts", str, gives="boolean"), TWO),
    "endswith": (_text("ends", str, gives="boolean"), TWO),
    "contains": (_text("contains", str, gives="boolean"), TWO),
    "length": (_text("length", gives="number"), ONE),
    **dict.fromkeys(("octetlength", "bytelength"), (_text("bytes", gives="number"), ONE)),
    "strposition": (_text("position", str, gives="number"), TWO),
    "lower": (_text("lower"), ONE),
    "upper": (_text("upper"), ONE),
    "trim": (_trim, range(1, 3)),
    "substring": (_text("substring", int, int), range(2, 4)),
    "left": (_text("left", int), TWO),
    "right": (_text("right", int), TWO),
    "replace": (_text("replace", str, str), range(3, 4)),
    "dpipe": (lambda builder, _, values: builder.text("||", *values), TWO),
    "concat": (lambda builder, _, values: builder.text("concat", *values), MANY),
    **dict.fromkeys((*calendar.PARTS, *calendar.ALIASES, "extract"), (_part, ONE)),
    "datepart": (_part, TWO),
    "datediff": (_difference, TWO),
    "dateadd": (lambda _, __, values: arithmetic("+", *values), TWO),
    "datesub": (lambda _, __, values: arithmetic("-", *values), TWO),
    "date": (_truncate, ONE),
    **dict.fromkeys(("datetrunc", "timestamptrunc"), (_truncate, range(1, 3))),
    "lastday": (lambda _, __, values: calendar.last_day(_moment(values[0])), ONE),
    **dict.fromkeys(("currentdate", "currenttimestamp", "now", "today"), (_today, range(1))),
}
