"""Install missing programs: download them concurrently, announce the duration, and build each under its own lock."""

import logging
import threading
import time
from collections.abc import Hashable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from rackproof.processes import ForkedProcess
from rackproof.programs.base import Program, get_cache_directory
from rackproof.programs.go_cache import get_limit_bytes, trim_go_cache
from rackproof.programs.golang import GoProgram
from rackproof.programs.staging import check_free_space, create_scratch_directory, install_program

PROGRESS_INTERVAL_SECONDS = 20
MAX_CONCURRENT_DOWNLOADS = 4

logger = logging.getLogger(__name__)


def install_programs(programs: Iterable[Program]) -> dict[str, str]:
    """Install the missing `programs` and return error messages by program name. A failure does not stop the others."""
    missing = {program.install_directory: program for program in programs if not program.install_directory.exists()}
    if not missing:
        return {}
    limit_bytes = get_limit_bytes()
    # The package manager starts threads, which a process that forks workers must not have.
    installer = ForkedProcess(lambda: _install_all(list(missing.values()), limit_bytes))
    try:
        return installer.wait_for_result()
    except KeyboardInterrupt:
        installer.interrupt()
        installer.terminate(grace_seconds=20)
        raise


def _install_all(programs: list[Program], limit_bytes: float) -> dict[str, str]:
    try:
        with create_scratch_directory() as scratch_directory:
            return _Installation(programs, scratch_directory).run()
    except OSError as error:
        message = f"Could not use the cache {get_cache_directory()}: {error.strerror}. RACKPROOF_CACHE moves it."
        return {program.name: message for program in programs}
    finally:
        if any(isinstance(program, GoProgram) for program in programs):
            trim_go_cache(limit_bytes)


class _Installation:
    def __init__(self, programs: list[Program], scratch_directory: Path) -> None:
        self._programs, self._scratch_directory = programs, scratch_directory
        self._failures: dict[str, str] = {}
        self._start_time = time.monotonic()

    def run(self) -> dict[str, str]:
        logger.info("Installing %s into %s.", ", ".join(map(str, self._programs)), get_cache_directory() / "programs")
        with _report_progress("Downloading"):
            # Not used as a context manager, which would wait for the downloads after an interrupt.
            list(ThreadPoolExecutor(MAX_CONCURRENT_DOWNLOADS).map(self._download, self._programs))
        if estimates := self._estimate_builds():
            total_seconds = time.monotonic() - self._start_time + sum(seconds for _, seconds in estimates)
            logger.info("This happens once, and takes about %s in all.", _format_duration(total_seconds))
        for number, (program, seconds) in enumerate(estimates, 1):
            title, start_time = f"[{number}/{len(estimates)}] {program}", time.monotonic()
            logger.info("%s: about %s", title, _format_duration(seconds))
            with self._record_failure(program), _report_progress(title):
                install_program(program, self._scratch_directory)
                logger.info("%s: done in %.0f s", title, time.monotonic() - start_time)
        return self._failures

    def _download(self, program: Program) -> None:
        with self._record_failure(program):
            check_free_space(program)
            program.download(self._scratch_directory)

    def _estimate_builds(self) -> list[tuple[Program, float]]:
        """Return each downloaded program with its seconds. A shared task counts for the first program that has it."""
        estimates = []
        counted_tasks: set[Hashable] = set()
        for program in self._programs:
            if program.name not in self._failures:
                with self._record_failure(program):
                    tasks = program.estimate_tasks(self._scratch_directory)
                    estimates.append((program, sum(tasks[key] for key in tasks.keys() - counted_tasks)))
                    counted_tasks.update(tasks)
        return estimates

    @contextmanager
    def _record_failure(self, program: Program) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._failures[program.name] = f"Could not install {program}. {error}"


@contextmanager
def _report_progress(title: str) -> Iterator[None]:
    start_time, finished = time.monotonic(), threading.Event()

    def log_periodically() -> None:
        while not finished.wait(PROGRESS_INTERVAL_SECONDS):
            logger.info("%s: %.0f s so far", title, time.monotonic() - start_time)

    threading.Thread(target=log_periodically, daemon=True).start()
    try:
        yield
    finally:
        finished.set()


def _format_duration(seconds: float) -> str:
    return f"{max(seconds, 1):.0f} s" if seconds < 180 else f"{seconds / 60:.0f} minutes"
