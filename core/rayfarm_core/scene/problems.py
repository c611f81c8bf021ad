"""Rewords pydantic's validation errors in the terms of the scene format."""

import re
from typing import Any

from pydantic import ValidationError

from rayfarm_core.errors import Problem
from rayfarm_core.scene.limits import MAX_NUMBER
from rayfarm_core.scene.paths import format_path
from rayfarm_core.scene.values import printable, unknown

_MAX_PROBLEMS = 20
_PLAIN = {
    "missing": "is required",
    "model_type": "should be an object",
    "dict_type": "should be an object",
    "tuple_type": "should be a list",
    "float_type": "should be a number",
    "int_type": "should be a whole number",
    "bool_type": "should be true or false",
    "string_type": "should be a string",
    "finite_number": "should be a finite number, not NaN or Infinity",
}
_BOUNDS = {"gt": "greater than", "ge": "at least", "lt": "less than", "le": "at most"}


def _message(error: Any) -> str:
    kind, context = error["type"], error.get("ctx", {})
    if kind in _PLAIN:
        return _PLAIN[kind]
    if kind == "literal_error" and isinstance(error["input"], str) and "'" in context["expected"]:
        return unknown("value", error["input"], re.findall(r"'([^']*)'", context["expected"]))
    for name in _BOUNDS.keys() & context.keys():
        bound = context[name]
        if abs(bound) == MAX_NUMBER:
            return f"is too large: numbers should lie within ±{MAX_NUMBER:g}"
        if name == "le" and isinstance(bound, int) and bound >= 1000:
            return f"is past the limit of {bound:,}"
        return f"should be {_BOUNDS[name]} {bound:g}"
    return str(error["msg"]).removeprefix("Input ").removeprefix("Value error, ")


def problems_in(error: ValidationError) -> list[Problem]:
    return [
        Problem(
            format_path(tuple(step for step in each["loc"] if step != "[key]")),
            printable(_message(each)),
        )
        for each in error.errors(include_url=False)[:_MAX_PROBLEMS]
    ]
