"""The interface through which `Judge` waits for an asynchronous component."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import ClassVar

from rackproof.scenario.work import Work

type Predicate = Callable[[], object]

PROBE_RESOURCE = "rackproof.test/probe"
"""A resource that no node has. A probe requests it, so that it is evaluated and never started."""


class EventType(Enum):
    CHANGE = auto()
    SUBMISSION = auto()
    NODE_CHANGE = auto()
    NODE_NOT_READY = auto()
    UNQUEUED_POD_REMOVAL = auto()


@dataclass(frozen=True)
class ClusterEvent:
    """A Given or When step that changed the cluster."""

    event_type: EventType
    timestamp: float
    """From the monotonic clock, like the journal's timestamps."""
    submitted_work: Work | None = None
    follows_work: bool = False
    """Work had been submitted before it."""
    follows_queue: bool = False
    """A queue had been declared before it."""
    block_index: int = 0
    """The `Story.block_index` of its step."""


class Controller(ABC):
    """An asynchronous component that an assertion must wait for."""

    name: ClassVar[str]
    """As messages show it."""

    def find_pending_operation(self) -> str | None:
        """Describe an operation that it is known to have started and not completed. Every step waits for these."""
        return None

    def wait_before_event(self) -> None:  # noqa: B027
        """Wait for the delayed operations that must precede the next event, but not every assertion."""

    @abstractmethod
    def may_affect(self, work: Work) -> bool:
        """Return whether it may still apply an earlier event to `work`, although it has no pending operation."""

    def wait_until_idle(self, stop_condition: Predicate) -> None:  # noqa: B027
        """Wait for the changes that are visibly in progress, during which a cycle would not be idle."""

    def wait_for_backoff(self, works: Sequence[Work], stop_condition: Predicate) -> bool:
        """Wait for the retries of `works` that no cycle shows. Return whether the state has changed meanwhile."""
        return False

    @abstractmethod
    def wait_for_cycle(self, stop_condition: Predicate) -> bool:
        """Wait until it has evaluated the current state once. Return False if `stop_condition` holds first."""

    @abstractmethod
    def get_state_version(self) -> Hashable:
        """Return a value that differs after any change that is relevant to it."""

    def get_min_idle_cycles(self) -> float:
        """Return the number of consecutive cycles without a change after which it is stable."""
        return 1

    def get_reaction_cycles(self, event: ClusterEvent) -> int:
        """Return the number of cycles that may pass before it visibly reacts to `event`."""
        return 0

    def may_be_starved(self) -> bool:
        """Return whether it may be too slow to reach some work, although it completes its cycles promptly."""
        return False
