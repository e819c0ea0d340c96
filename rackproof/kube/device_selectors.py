"""Write CEL device selectors, and evaluate those that only compare a device's driver and attributes."""

import ast
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from rackproof.errors import Unsupported
from rackproof.kube.devices import Device
from rackproof.kube.resources import Object

TOKEN_PATTERN = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|&&|\|\||!(?!=)""")
# `~` has the precedence of CEL's `!`, which `not` does not.
PYTHON_OPERATORS = {"&&": " and ", "||": " or ", "!": "~"}


def build_attribute_test(name: str, value: str) -> str:
    """Return an expression that is false, and not an error, for a device that lacks the attribute `name`."""
    domain, _, identifier = name.rpartition("/")
    attributes, key = f"device.attributes[{json.dumps(domain) if domain else 'device.driver'}]", json.dumps(identifier)
    return f"({key} in {attributes} && string({attributes}[{key}]) == {json.dumps(value)})"


def build_selectors(expressions: Iterable[str]) -> list[Object]:
    return [{"cel": {"expression": expression}} for expression in expressions]


def matches_selectors(selectors: Iterable[Object], device: Device) -> bool:
    """Raise Unsupported if the result depends on a part of CEL that is not implemented, such as quantities."""
    attributes: dict[str, dict[str, object]] = defaultdict(dict)
    for name, value in device.attributes.items():
        domain, _, identifier = name.partition("/")
        attributes[domain][identifier] = value
    variables = {"device": {"driver": device.driver, "attributes": attributes}, "true": True, "false": False}
    for selector in selectors:
        expression = selector["cel"]["expression"]
        try:
            if not _evaluate_node(_parse_expression(expression), variables):
                return False
        except KeyError, NotImplementedError, SyntaxError, TypeError:
            raise Unsupported(
                f'The result depends on whether the device "{device.name}" matches the selector `{expression}`, '
                "which Rackproof cannot evaluate."
            ) from None
    return True


@cache
def _parse_expression(expression: str) -> ast.expr:
    source = TOKEN_PATTERN.sub(lambda token: PYTHON_OPERATORS.get(token[0], token[0]), expression)
    return ast.parse(f"({source})", mode="eval").body


def _evaluate_node(node: ast.expr, variables: Mapping[str, Any]) -> Any:
    def evaluate_child(child: ast.expr) -> Any:
        return _evaluate_node(child, variables)

    match node:
        case ast.Constant(value):
            return value
        case ast.Name(name):
            return variables[name]
        case ast.List(items):
            return list(map(evaluate_child, items))
        case ast.Attribute(parent, name):
            return evaluate_child(parent)[name]
        case ast.Subscript(parent, key):
            return evaluate_child(parent)[evaluate_child(key)]
        case ast.UnaryOp(ast.Invert(), operand):
            return not evaluate_child(operand)
        case ast.BoolOp(operator, operands):
            return (all if isinstance(operator, ast.And) else any)(map(evaluate_child, operands))
        case ast.Compare(left, [ast.Eq() | ast.NotEq() as comparison], [right]):
            return (evaluate_child(left) == evaluate_child(right)) == isinstance(comparison, ast.Eq)
        case ast.Compare(left, [ast.In()], [right]):
            return evaluate_child(left) in evaluate_child(right)
        case ast.Call(ast.Name("has"), [ast.Attribute(parent, name)]):
            return name in evaluate_child(parent)
        case ast.Call(ast.Name("string"), [argument]):
            return value if isinstance(value := evaluate_child(argument), str) else json.dumps(value)
    raise NotImplementedError
