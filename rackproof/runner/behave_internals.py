"""The only access to behave's private names."""

from typing import Any

from behave.formatter._registry import select_formatter_class


def get_formatter_class(name: str) -> Any:
    return select_formatter_class(name)


def get_runner(context: Any) -> Any:
    return context._runner


def set_root_attribute(runner: Any, name: str, value: object) -> None:
    """Set an attribute of the context that outlives the current feature and scenario."""
    runner.context._set_root_attribute(name, value)


def get_example_row(scenario: Any) -> Any:
    """Return the row of an Examples table from which `scenario` was built, or None."""
    return scenario._row


def set_example_row(scenario: Any, row: Any) -> None:
    scenario._row = row
