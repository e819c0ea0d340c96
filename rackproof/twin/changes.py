"""Apply a change to the objects that are already in the cluster."""

from hamcrest import assert_that
from hamcrest.core.matcher import Matcher

from rackproof.errors import Mistake
from rackproof.scenario.story import Story
from rackproof.twin.applier import ObjectApplier, is_object_directory, read_objects
from rackproof.twin.base import FileLoader
from rackproof.twin.configuration_matchers import is_accepted
from rackproof.twin.provenance import ProvenanceTracker
from rackproof.twin.settings import LoadedSettings, reject_settings_change


class ChangeTracker:
    def __init__(self, story: Story) -> None:
        self._story = story
        self._rejections: list[str] | None = None
        """The API errors of the last change. None before the first change."""
        self._is_asserted = True

    def apply_change(self, path: str, prune: bool | None = None) -> None:
        """Apply `path`. If `prune` is None, a directory or a kustomization prunes and a single file does not."""
        self._assert_no_unchecked_rejections()
        self._story.add_postcondition(self._assert_no_unchecked_rejections)
        story, self._rejections, self._is_asserted = self._story, [], False
        # A path without objects is more likely an error than a request to delete every queue.
        contents = read_objects(story, path, allow_empty=bool(prune))
        if prune is None:
            prune = story.get_singleton(FileLoader).is_directory(path)
        reject_settings_change(story, contents, prune)
        story.get_singleton(LoadedSettings).record_source(contents, is_object_directory(story, path, contents))
        applier, provenance = story.get_singleton(ObjectApplier), story.get_singleton(ProvenanceTracker)
        dropped_documents = provenance.pop_dropped_documents(contents.setup_documents) if prune else []
        provenance.require_known_namespaces(contents.setup_documents)
        rejections = (
            applier.apply_with_pruning(contents.setup_documents, dropped_documents, path)
            if prune
            else applier.apply_and_wait(contents.setup_documents)
        )
        self._rejections = list(map(str, rejections))

    def assert_last_change(self, matcher: Matcher[list[str]]) -> None:
        if self._rejections is None:
            raise Mistake("No step before this one applies a change.")
        self._story.stage.connection.check_health()
        self._is_asserted = True
        assert_that(self._rejections, matcher)

    def _assert_no_unchecked_rejections(self) -> None:
        """Fail on a rejection that no step has asserted. Otherwise later steps would pass against the old objects."""
        if not self._is_asserted:
            assert_that(self._rejections or [], is_accepted())
