"""Your own files."""

from rackproof.phrases import Field, add_field, given, then, when
from rackproof.phrases.fields import create_entity_field, create_quoted_field
from rackproof.phrases.phrase import requires
from rackproof.scenario.scheduler import get_default_scheduler
from rackproof.scenario.story import Story
from rackproof.scenario.work import Work
from rackproof.twin import admission_checks
from rackproof.twin import configuration_matchers as configuration
from rackproof.twin.admission_checks import AdmissionCheck
from rackproof.twin.applier import load_objects
from rackproof.twin.changes import ChangeTracker
from rackproof.twin.gang_manifests import submit_gang_manifest
from rackproof.twin.manifests import submit_manifest
from rackproof.twin.settings import enable_plugins, load_configuration
from rackproof.twin.snapshots import load_snapshot
from rackproof.twin.user_nodes import define_topology_level, load_nodes

add_field("path", create_quoted_field("path", lambda _, path: path))
add_field("check", create_entity_field("check"))
add_field("levels", Field(r"[\w-]+", lambda _, word: word, "<level>s"))


@given("the nodes in {path}")
@requires()
def load_node_file(story: Story, path: str) -> None:
    """The output of `kubectl get nodes`. Paths are relative to the feature file."""
    load_nodes(story, path)


@given("the Kueue objects in {path}")
def load_kueue_object_files(story: Story, path: str) -> None:
    """See [What is loaded](your-files.md#what-is-loaded)."""
    load_objects(story, path)


@given("the Kueue configuration in {path}")
def load_kueue_configuration_file(story: Story, path: str) -> None:
    """A `Configuration`, its ConfigMap or Helm values, for the whole scenario."""
    load_configuration(story, path)


@given("the snapshot in {path}")
def load_snapshot_directory(story: Story, path: str) -> None:
    """See [Snapshots](snapshots.md#loading)."""
    load_snapshot(story, path)


@given("{levels} are labeled {label:name}")
@requires()
def set_topology_level_label(story: Story, levels: str, label: str) -> None:
    """Sets a level's node label. An unknown name defines a new level, identified by its label alone unless a loaded
    Topology nests it.
    """
    define_topology_level(story, levels, label)


@given("the admission plugin {name} is turned on")
def enable_admission_plugin(story: Story, name: str) -> None:
    """Such as `ExtendedResourceToleration`, for the whole scenario."""
    enable_plugins(story, [name])


@when("the manifest {path} is submitted[ as {alias:name}][ in the namespace {namespace:name}]")
@requires()
def submit_manifest_file(story: Story, path: str, alias: str | None, namespace: str | None) -> None:
    """See [What is loaded](your-files.md#what-is-loaded)."""
    submit = submit_gang_manifest if get_default_scheduler(story).binds_pods else submit_manifest
    submit(story, path, alias, namespace)


@when("the Kueue objects in {path} are applied")
def apply_kueue_objects(story: Story, path: str) -> None:
    """A directory or kustomization [deletes the objects that it lacks](your-files.md#changes). An unexpected rejection
    fails the scenario.
    """
    story.get_singleton(ChangeTracker).apply_change(path)


@when("the Kueue objects in {path} are applied with pruning")
def apply_objects_with_pruning(story: Story, path: str) -> None:
    """Prunes even for a single file or an empty directory."""
    story.get_singleton(ChangeTracker).apply_change(path, prune=True)


@when("the Kueue objects in {path} are applied without pruning")
def apply_objects_without_pruning(story: Story, path: str) -> None:
    """Deletes nothing."""
    story.get_singleton(ChangeTracker).apply_change(path, prune=False)


@when("the check {check} approves {work}")
def approve_admission_check(story: Story, check: AdmissionCheck, work: Work) -> None:
    admission_checks.set_check_result(work, check, is_approved=True)


@when("the check {check} rejects {work}")
def reject_admission_check(story: Story, check: AdmissionCheck, work: Work) -> None:
    """Kueue evicts the work, and does not retry it."""
    admission_checks.set_check_result(work, check, is_approved=False)


@then("the change is accepted")
def assert_change_accepted(story: Story) -> None:
    """Every object of the last change."""
    story.get_singleton(ChangeTracker).assert_last_change(configuration.is_accepted())


@then("the change is refused")
def assert_change_rejected(story: Story) -> None:
    """At least one object of the last change."""
    story.get_singleton(ChangeTracker).assert_last_change(configuration.is_rejected())


@then("{work} waits for the check {check}")
def assert_admission_check_pending(story: Story, work: Work, check: AdmissionCheck) -> None:
    """It holds quota, and that check is pending."""
    admission_checks.assert_waits_for(work, check)
