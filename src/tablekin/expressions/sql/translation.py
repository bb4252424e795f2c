"""Turns sqlglot's tree into a typed term, in one recursive walk."""

from collections.abc import Callable

from sqlglot import exp

from tablekin.expressions.ast import Constant, Term, balanced, call
from tablekin.expressions.expression import Aggregate
from tablekin.expressions.sql import calendar, functions
from tablekin.expressions.sql.builder import Builder
from tablekin.expressions.sql.names import Names
from tablekin.expressions.sql.syntax import arguments, function_name, listed, unsupported
from tablekin.expressions.sql.typed import MOMENTS, NULL, Type, Value, arithmetic, from_literal, interval, number

COMPARISONS = {"eq": "=", "neq": "<>", "lt": "<", "lte": "<=", "gt": ">", "gte": ">="}
ARITHMETIC = {"add": "+", "sub": "-", "mul": "*", "div": "/", "mod": "%"}
AGGREGATES = ("sum", "count", "countif", "min", "max", "avg")
Types = exp.DataType


class Translator(Builder):
    """A builder that reads its values from a tree of SQL."""

    def __init__(self, names: Names, exact_times: bool) -> None:
        super().__init__(exact_times)
        self.names = names

    def condition(self, node: exp.Expr) -> Term:
        value = self.value(node)
        if value.type == "number" and isinstance(node.unnest(), exp.Column):  # a flag stored as 0 or 1
            return call("<>", value.term, 0)
        if value.type not in ("boolean", "null"):
            raise unsupported(node, f"is a {value.type}, and not true or false")
        return value.term

    def value(self, node: exp.Expr) -> Value:
        if isinstance(node, exp.Anonymous) or not (form := _FORMS.get(function_name(node))):
            value = functions.apply(self, node, [*map(self.value, functions.operands(node))])
        else:
            value = form(self, node)
        return Value("boolean", call("not", value.term)) if node.args.get("negate") else value

    def _column(self, node: exp.Expr) -> Value:
        *qualifiers, name = (part.name for part in getattr(node, "parts", ()))
        ref = self.names.ref(name, qualifiers)
        return self.column(ref, self.names.column(ref))

    def _literal(self, node: exp.Expr) -> Value:
        return Value("text", text=node.name) if node.is_string else from_literal(node.name, "number")

    def _logic(self, node: exp.Expr) -> Value:
        parts = node.flatten(unnest=False)
        return Value("boolean", balanced(node.key, [*map(self.condition, parts)]))

    def _comparison(self, node: exp.Expr) -> Value:
        """`a <= b <= c` is a chain, but `a <= b = flag` compares two truth values."""
        operator, left = COMPARISONS[node.key], node.this
        if items := listed(node.expression, "any") or listed(node.expression, "all"):
            tests = [self.compare(operator, self.value(left), self.value(item)) for item in items]
            return Value("boolean", balanced("or" if function_name(node.expression) == "any" else "and", tests))
        first, second = self.value(left), self.value(node.expression)
        if left.key in COMPARISONS and second.type != "boolean":
            link = self.compare(operator, self.value(left.expression), second)
            return Value("boolean", call("and", first.term, link))
        return Value("boolean", self.compare(operator, first, second))

    def _between(self, node: exp.Expr) -> Value:
        if node.args.get("symmetric"):
            raise unsupported(node)
        value, low, high = map(self.value, arguments(node))
        return Value("boolean", call("and", self.compare(">=", value, low), self.compare("<=", value, high)))

    def _in(self, node: exp.Expr) -> Value:
        value, items = self.value(node.this), [*map(self.value, node.expressions)]
        if not items:
            raise unsupported(node, "needs a list of values in brackets")
        if value.type == "text" and all(item.type == "text" and isinstance(item.text, str) for item in items):
            return Value("boolean", self.of_text("in", value, *items))
        return Value("boolean", balanced("or", [self.compare("=", value, item) for item in items]))

    def _is(self, node: exp.Expr) -> Value:
        first, second = self.value(node.this), self.value(node.expression)
        neither = call("not", self.known(first))
        if second.type != "null":
            neither = call("and", neither, call("not", self.known(second)))
            neither = call("coalesce", self.compare("=", first, second), neither)
        return Value("boolean", call("not", neither) if isinstance(node, exp.NullSafeNEQ) else neither)

    def _case(self, node: exp.Expr) -> Value:
        is_case = isinstance(node, exp.Case)
        default = node.args.get("default" if is_case else "false")
        result = self.value(default) if default else NULL
        for branch in reversed(node.args["ifs"] if is_case else [node]):
            if is_case and node.this:
                test = self.compare("=", self.value(node.this), self.value(branch.this))
            else:
                test = self.condition(branch.this)
            result = self.choose(test, self.value(branch.args["true"]), result)
        return result

    def _arithmetic(self, node: exp.Expr) -> Value:
        operator, first, second = ARITHMETIC[node.key], self.value(node.this), self.value(node.expression)
        if first.type in MOMENTS and second.type == "text" and isinstance(second.text, str):
            second = from_literal(second.text, "date" if second.text[4:5] == "-" else "span")
        elif second.type in MOMENTS and first.type == "text" and isinstance(first.text, str):
            first = from_literal(first.text, "date")
        return arithmetic(operator, *self.at_one_unit(self.quantity(first), self.quantity(second)))

    def _interval(self, node: exp.Expr) -> Value:
        if not (unit := node.text("unit")):
            return from_literal(node.this.name, "span")
        return interval(self.quantity(self.value(node.this)).term, unit)

    def _cast(self, node: exp.Expr) -> Value:
        value, to = self.value(node.this), node.args["to"]
        if to.is_type(*Types.TEXT_TYPES):
            return self.as_text(value)
        if to.is_type(*Types.NUMERIC_TYPES):
            term = self.quantity(value).term
            if len(to.expressions) == 2:  # DECIMAL(precision, scale)
                return Value("number", call("round", term, int(to.expressions[1].name)))
            return Value("number", call("round", term, 0) if to.is_type(*Types.INTEGER_TYPES) else term)
        kinds: dict[str, Type] = {"date": "date", "time": "time", "interval": "span", "boolean": "boolean"}
        type = next((type for name, type in kinds.items() if to.is_type(name)), None)
        if not type and not to.is_type(*Types.TEMPORAL_TYPES):
            raise unsupported(node)
        if isinstance(value.text, str):
            value = from_literal(value.text, type or "timestamp")
        if value.type in MOMENTS and type in ("date", "time"):
            day = calendar.truncated(value.term, "day")
            return day if type == "date" else Value("time", call("-", value.term, day.term))
        if value.type not in ("null", *([type] if type else MOMENTS)):
            raise unsupported(node)
        return Value(type or "timestamp", value.term)

    def _aggregate(self, node: exp.Expr) -> Value:
        function = node.this if isinstance(node, exp.Filter) else node
        if function.key not in AGGREGATES or function.find(exp.Distinct) or function.expressions:
            raise unsupported(node)
        counted = function.this if isinstance(function, exp.Count) and isinstance(function.this, exp.Column) else None
        whole = counted and (not counted.table or counted.is_star)
        mentions = [(column.table, column.name) for column in node.find_all(exp.Column)]
        tables = [(counted.table or counted.name, "")] if counted and whole else [each for each in mentions if each[0]]
        inner = Translator(self.names.children([*tables, *mentions] if tables else []), self.exact_times)
        value = number(1) if whole or isinstance(function.this, exp.Star) else inner.value(function.this)
        if function.key.startswith("count") and not isinstance(value.term, Constant):
            counts = inner.known(value) if function.key == "count" else inner.condition(function.this)
            value = Value("number", call("if", counts, 1, None))
        value = inner.quantity(value)
        term = call("if", inner.condition(node.expression.this), value.term, None) if node != function else value.term
        aggregate = {"function": function.key.removesuffix("if"), "child": inner.names.table}
        parts = {"key": inner.names.through, "of": inner.expression(term)}
        type = "number" if value.type == "boolean" else value.type
        return Value(type, self.input(Aggregate.model_validate(aggregate | parts)))


# SQL's own syntax, by the name of its node. Any other node is a named function.
_FORMS: dict[str, Callable[[Translator, exp.Expr], Value]] = {
    "column": Translator._column,
    "literal": Translator._literal,
    "null": lambda self, node: NULL,
    "boolean": lambda self, node: number(float(node.this), "boolean"),
    "paren": lambda self, node: self.value(node.this),
    "not": lambda self, node: Value("boolean", call("not", self.condition(node.this))),
    "neg": lambda self, node: arithmetic("*", self.quantity(self.value(node.this)), number(-1)),
    "escape": lambda self, node: self.value(node.this),
    "interval": Translator._interval,
    "between": Translator._between,
    "in": Translator._in,
    **dict.fromkeys(COMPARISONS, Translator._comparison),
    **dict.fromkeys(ARITHMETIC, Translator._arithmetic),
    **dict.fromkeys((*AGGREGATES, "filter"), Translator._aggregate),
    **dict.fromkeys(("and", "or"), Translator._logic),
    **dict.fromkeys(("is", "nullsafeeq", "nullsafeneq"), Translator._is),
    **dict.fromkeys(("case", "if"), Translator._case),
    **dict.fromkeys(("cast", "trycast"), Translator._cast),
}
