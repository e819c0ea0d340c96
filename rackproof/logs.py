"""Show Rackproof's log on standard error."""

import logging
import os
import sys
from contextvars import ContextVar

from rackproof.errors import Mistake

LEVEL_VARIABLE = "RACKPROOF_LOG_LEVEL"
LEVEL_NAMES = ("debug", "info", "warning")
LOG_SCOPE = ContextVar("log_scope", default="rackproof")
"""The location of the running scenario, which distinguishes the lines of concurrent workers."""


def configure_logging() -> None:
    """Bypass behave's capture, which would show a line only after its scenario has failed."""
    level_name = os.environ.get(LEVEL_VARIABLE, "").lower() or "info"
    if level_name not in LEVEL_NAMES:
        raise Mistake(f'{LEVEL_VARIABLE} is "{level_name}", and must be one of {", ".join(LEVEL_NAMES)}.')
    handler, logger = logging.StreamHandler(sys.__stderr__), logging.getLogger("rackproof")
    if level_name == "debug":
        handler.addFilter(_add_scope)
        handler.setFormatter(logging.Formatter("%(asctime)s %(scope)s: %(message)s", "%X"))
    logger.setLevel(level_name.upper())
    logger.handlers, logger.propagate = [handler], False


def _add_scope(record: logging.LogRecord) -> bool:
    record.scope = LOG_SCOPE.get()
    return True
