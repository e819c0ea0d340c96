"""The `rackproof` command.

Each module lists its subcommands in `COMMANDS`, and imports their dependencies lazily.
"""

import importlib
import pkgutil
import signal
import sys

import typer

from rackproof.errors import RackproofError
from rackproof.logs import configure_logging
from rackproof.processes import raise_collection_threshold
from rackproof.streams import guard_standard_streams, report_write_error

app = typer.Typer(
    help="Prove what a Kubernetes batch cluster promises. Features run with `behave`.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def main() -> None:
    raise_collection_threshold()
    guard_standard_streams(_exit_after_write_error)
    for module in pkgutil.iter_modules(__path__):
        for command in getattr(importlib.import_module(f"{__name__}.{module.name}"), "COMMANDS", ()):
            app.command(context_settings=getattr(command, "context_settings", None))(command)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        configure_logging()
        app()
    except (RackproofError, OSError) as error:
        sys.exit(str(error))


def _exit_after_write_error(error: OSError) -> None:
    """Exit with a status above 1, which `diff --exit-code` uses for a difference."""
    report_write_error(error, "its output")
    sys.exit(128 + signal.SIGPIPE if isinstance(error, BrokenPipeError) else 2)
