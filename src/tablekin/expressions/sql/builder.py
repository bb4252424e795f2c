"""Builds terms from typed values, and collects the inputs that they need."""

from collections.abc import Callable

import pyarrow as pa

from tablekin.errors import TablekinError
from tablekin.expressions.ast import Cell, Term, call, needs
from tablekin.expressions.expression import ColumnRef, Expression, Input, Text
from tablekin.expressions.sql.typed import MOMENTS, NULL_TERM, Branches, Value, alike, column_type, from_literal


class Builder:
    """A maker of the terms of one expression, which numbers their inputs as it meets them."""

    def __init__(self, exact_times: bool) -> None:
        self.exact_times = exact_times
        self.inputs: list[Input] = []

    def input(self, value: Input) -> Cell:
        if value not in self.inputs:
            self.inputs.append(value)
        return Cell(column=str(self.inputs.index(value)))

    def expression(self, term: Term) -> Expression:
        return Expression(term=term, inputs={name: self.inputs[int(name)] for name in sorted(needs(term))})

    def column(self, ref: ColumnRef, values: pa.ChunkedArray) -> Value:
        return Value(column_type(values), self.input(ref), ref)

    def known(self, value: Value) -> Term:
        if isinstance(value.text, Text) and value.text.function == "coalesce":
            return call("or", *(self.known(self._operand(each)) for each in value.text.arguments))
        if value.type == "text" and not isinstance(value.text, ColumnRef):
            return self.of_text("known", value)
        return call("known", value.term)

    def compare(self, operator: str, first: Value, second: Value) -> Term:
        def plain(first: Value, second: Value) -> Value:
            if {first.type, second.type} == {"text", "number"}:
                first, second = self.quantity(first), self.quantity(second)
            first, second = alike(first, second)
            if "null" in (first.type, second.type):
                return Value("boolean", NULL_TERM)
            if first.type == "text":
                return Value("boolean", self.of_text(operator, first, second))
            first, second = self.at_one_unit(first, second)
            return Value("boolean", call(operator, first.term, second.term))

        return self._for_each_branch(plain, first, second).term

    def at_one_unit(self, first: Value, second: Value) -> tuple[Value, Value]:
        """A timestamp that meets a date becomes a date."""
        if self.exact_times or {first.type, second.type} != set(MOMENTS):
            return first, second
        first, second = (
            Value("date", call("date", each.term)) if each.type != "date" else each for each in (first, second)
        )
        return first, second

    def choose(self, test: Term, then: Value, otherwise: Value) -> Value:
        if {then.type, otherwise.type} - {"null"} == {"text"}:
            return Value("text", text=Branches(test, then, otherwise))
        then, otherwise = alike(then, otherwise)
        type = otherwise.type if then.type in ("null", "date") and otherwise.type != "null" else then.type
        return Value(type, call("if", test, then.term, otherwise.term))

    def quantity(self, value: Value) -> Value:
        """Text is read as a number."""
        if value.type != "text":
            return value
        if isinstance(value.text, str):
            return from_literal(value.text, "number")
        return Value("number", self.of_text("number", value))

    def as_text(self, value: Value) -> Value:
        if value.text is None and value.type != "null":
            raise TablekinError(f"It uses a computed {value.type} as text.")
        return Value("text", value.term, value.text)

    def text(self, function: str, *arguments: Value | str | int) -> Value:
        """A function that gives text."""
        return self._apply(function, arguments, lambda text: Value("text", text=text))

    def of_text(self, function: str, *arguments: Value | str | int) -> Term:
        """A function of text that gives a number or a truth value."""
        return self._apply(function, arguments, lambda text: Value("number", self.input(text))).term

    def _operand(self, text: Text | ColumnRef | str | int | None) -> Value:
        assert not isinstance(text, int)
        return Value("text", self.input(text) if isinstance(text, ColumnRef) else NULL_TERM, text)

    def _apply(self, function: str, arguments: tuple[Value | str | int, ...], finish: Callable[[Text], Value]) -> Value:
        def plain(*values: Value) -> Value:
            texts = iter(self.as_text(value).text for value in values)
            filled = [next(texts) if isinstance(each, Value) else each for each in arguments]
            return finish(Text(function=function, arguments=filled))

        return self._for_each_branch(plain, *(each for each in arguments if isinstance(each, Value)))

    def _for_each_branch(self, function: Callable[..., Value], *values: Value) -> Value:
        for place, value in enumerate(values):
            if isinstance(value.text, Branches):
                then, otherwise = (
                    self._for_each_branch(function, *values[:place], branch, *values[place + 1 :])
                    for branch in (value.text.then, value.text.otherwise)
                )
                return self.choose(value.text.test, then, otherwise)
        return function(*values)
