"""A PyHamcrest matcher that is built from a description and a mismatch function."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from hamcrest.core.base_matcher import BaseMatcher
from hamcrest.core.description import Description


@dataclass(frozen=True)
class Layout:
    """The expected placement of a matcher, for drawing in a report diagram."""

    ranks: Mapping[int, str] = field(default_factory=dict)
    nodes: Collection[str] = ()
    node_labels: Mapping[str, str] = field(default_factory=dict)
    level: str | None = None
    """The topology level whose domains the matcher counts."""


class Claim[T](BaseMatcher[T]):
    """A matcher. `objection` returns a description of the mismatch, or None if the item matches."""

    def __init__(self, expectation: str, objection: Callable[[T], str | None]) -> None:
        self._expectation, self.find_mismatch = expectation, objection
        self.layout = Layout()

    def with_layout(self, layout: Layout) -> Claim[T]:
        self.layout = layout
        return self

    def _matches(self, item: T) -> bool:
        return self.find_mismatch(item) is None

    def describe_to(self, description: Description) -> None:
        description.append_text(self._expectation)

    def describe_mismatch(self, item: T, mismatch_description: Description) -> None:
        mismatch_description.append_text(self.find_mismatch(item) or "")
