"""Child processes that terminate when their parent exits."""

import ctypes
import gc
import os
import signal
import sys
import traceback
from collections.abc import Callable
from multiprocessing.connection import Pipe

from rackproof.errors import InfrastructureError

PR_SET_PDEATHSIG = 1


def create_parent_death_hook(death_signal: signal.Signals) -> Callable[[], None]:
    """Return a hook that makes a child receive `death_signal` when its parent exits.

    Call this in the parent and the hook in the child. The parent is the *thread* that forks.
    """
    if sys.platform != "linux":
        return lambda: None
    parent_pid, prctl = os.getpid(), ctypes.CDLL(None).prctl

    def set_death_signal() -> None:
        prctl(PR_SET_PDEATHSIG, int(death_signal))
        if os.getppid() != parent_pid:
            os._exit(1)

    return set_death_signal


def describe_exit(exit_code: int) -> str:
    return f"was killed by {signal.Signals(-exit_code).name}" if exit_code < 0 else f"exited with status {exit_code}"


class ForkedProcess[T]:
    """Run one function in a forked process. The child raises KeyboardInterrupt on SIGTERM and ignores SIGINT."""

    def __init__(self, function: Callable[[], T]) -> None:
        self._result_receiver, sender = Pipe(duplex=False)
        set_death_signal = create_parent_death_hook(signal.SIGTERM)
        sys.stdout.flush()
        sys.stderr.flush()
        # Block signals until the child is inside its `try`, or it could unwind into the parent's stack frames.
        previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
        self.pid = os.fork()
        if self.pid == 0:
            try:
                signal.signal(signal.SIGINT, signal.SIG_IGN)
                signal.signal(signal.SIGTERM, signal.default_int_handler)
                set_death_signal()
                signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)
                sender.send(function())
                os._exit(0)
            except BrokenPipeError:
                pass
            except Exception:
                traceback.print_exc(file=sys.__stderr__)
            finally:
                os._exit(1)
        sender.close()
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)

    def fileno(self) -> int:
        return self._result_receiver.fileno()

    def wait_for_result(self) -> T:
        """Wait for the child and return the function's return value."""
        try:
            value: T = self._result_receiver.recv()
        except EOFError, OSError:
            raise InfrastructureError(f"The worker process {describe_exit(self._reap())}.") from None
        self._reap()
        return value

    def interrupt(self) -> None:
        os.kill(self.pid, signal.SIGTERM)

    def terminate(self, grace_seconds: float) -> None:
        """Wait up to `grace_seconds` for the child to finish, then send SIGKILL."""
        self._result_receiver.poll(grace_seconds)
        os.kill(self.pid, signal.SIGKILL)
        self._reap()

    def _reap(self) -> int:
        self._result_receiver.close()
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])


def raise_collection_threshold() -> None:
    """At the default threshold, garbage collection takes a sixth of the startup time and frees nothing."""
    gc.set_threshold(250_000)
