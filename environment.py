"""behave hooks. Rackproof requires only `before_all`."""

from behave.runner import Context

from rackproof.runner import start_run


def before_all(context: Context) -> None:
    start_run(context)
