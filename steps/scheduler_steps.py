"""Your own files for KAI and Volcano."""

from rackproof.phrases import given
from rackproof.phrases.phrase import requires
from rackproof.scenario.story import Story
from rackproof.twin.gang_objects import load_scheduler_objects


@given("the KAI objects in {path}")
@requires()
def load_kai_object_files(story: Story, path: str) -> None:
    """Queues, Topologies and PriorityClasses. See [Your own files](schedulers.md#your-own-files)."""
    load_scheduler_objects(story, path, "KAI")


@given("the Volcano objects in {path}")
@requires()
def load_volcano_object_files(story: Story, path: str) -> None:
    """Queues, HyperNodes, PriorityClasses and the scheduler's ConfigMap."""
    load_scheduler_objects(story, path, "Volcano")
