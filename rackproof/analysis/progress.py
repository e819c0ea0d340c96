"""Report the progress of long work on standard error."""

import logging
import time
from collections.abc import Iterator, Sequence

PROGRESS_INTERVAL_SECONDS = 5

logger = logging.getLogger(__name__)


def track_progress[T](items: Sequence[T], title: str) -> Iterator[T]:
    """Yield `items`. If that takes long, periodically log how many have been processed."""
    report_time = time.monotonic()
    for index, item in enumerate(items):
        if time.monotonic() - report_time >= PROGRESS_INTERVAL_SECONDS:
            report_time = time.monotonic()
            logger.info("%s: %d of %d done", title, index, len(items))
        yield item
