"""Load the same files into two labs with different releases or builds, and compare what each does with them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from rackproof.errors import Mistake, Unsupported
from rackproof.files.configuration import API_VERSION, LAB_MANAGED_KEYS
from rackproof.files.contents import Identity, PathContents
from rackproof.files.field_changes import describe_field_changes
from rackproof.formatting import format_count
from rackproof.kube.resources import Object
from rackproof.targets.base import Target
from rackproof.twin.base import describe_unloaded_documents
from rackproof.twin.diff_inputs import DiffInputs
from rackproof.twin.observation import Observation, Observer, observe_configurations, plan_lab
from rackproof.twin.outcomes import JobResult
from rackproof.twin.release_outcomes import ReleaseComparison
from rackproof.twin.sample_jobs import build_job_titles
from rackproof.twin.stored_objects import describe_stored_changes, find_inactive_queues, format_identity

UNLOGGED_SETTINGS_MESSAGE = "Kueue's default settings are unknown, since a build does not log its Configuration."
RANDOM_PLACEMENT_MESSAGE = "The nodes that kube-scheduler chooses outside a topology, since it breaks ties randomly."


@dataclass
class Side:
    """One set of releases, with the files as that set loads them."""

    target: Target
    inputs: DiffInputs
    components: Sequence[str]
    """The components that are compared."""
    environment: dict[str, str] = field(default_factory=dict)
    """The release and the custom files of each component that the lab runs."""
    kueue_settings: Object | None = None

    @property
    def title(self) -> str:
        sources = self.target.profile.sources
        return " and ".join(
            f"{name} {self.target.get_version(name)}"
            + (f" ({', '.join(sources[name].values())})" if name in sources else "")
            for name in self.components
        )

    @property
    def initial_state(self) -> PathContents:
        return replace(self.inputs.old, nodes=self.inputs.old_nodes)

    def prepare_lab(self) -> str | None:
        """Install the binaries and resolve Kueue's settings. Return the reason if this side cannot run the files."""
        requirements = plan_lab(self.target, self.inputs, self.initial_state).requirements
        try:
            self.target.check_and_install(requirements)
            self.kueue_settings = self.target.resolve_kueue_settings(requirements)
        except (Mistake, Unsupported) as error:
            return f"{self.title} cannot run these files. {error}"
        self.environment = self.target.describe_environment(requirements)
        return None

    def create_observer(self) -> Observer:
        return Observer(self.target, self.inputs, self.initial_state, compares_releases=True)


def compare_releases(old: Side, new: Side) -> ReleaseComparison:
    if old.title == new.title:
        raise Mistake(f"--from and --to both select {old.title}.")
    _reject_shared_builds(old, new)
    old_unserved, new_unserved = old.inputs.unserved_versions, new.inputs.unserved_versions
    result = ReleaseComparison(
        old_title=old.title,
        new_title=new.title,
        unserved_versions=[*_subtract(new_unserved, old_unserved), *_subtract(old_unserved, new_unserved)],
        uncompared=[*_list_uncompared(new), *_intersect(new_unserved, old_unserved)],
    )
    # A side that cannot run the files is the most likely result of an upgrade, so nothing is installed before it.
    if blocker := new.prepare_lab() or old.prepare_lab():
        return replace(result, blockers=[blocker])
    if unused_components := [name for name in new.components if name not in new.environment]:
        return replace(result, blockers=[f"No object or sample job uses {name}." for name in unused_components])
    before, after = observe_configurations(old.create_observer(), new.create_observer())
    result = compare_observations(result, before, after, build_job_titles(new.inputs.jobs))
    if not (old.kueue_settings and new.kueue_settings):
        return replace(result, blockers=[*result.blockers, UNLOGGED_SETTINGS_MESSAGE])
    setting_changes = describe_field_changes(_select_settings(old.kueue_settings), _select_settings(new.kueue_settings))
    return replace(result, setting_changes=setting_changes)


def compare_observations(
    result: ReleaseComparison, old: Observation, new: Observation, job_titles: Sequence[str]
) -> ReleaseComparison:
    """Add the differences between `old` and `new` to `result`. An object that one side rejects is reported once."""
    old_objects = {key: value for key, value in old.stored_objects.items() if key in new.stored_objects}
    new_objects = {key: new.stored_objects[key] for key in old_objects}
    old_inactive, new_inactive = _describe_inactive_queues(old_objects), _describe_inactive_queues(new_objects)
    return replace(
        result,
        jobs=list(map(JobResult, job_titles, old.outcomes, new.outcomes, strict=True)),
        changes=describe_stored_changes(old_objects, new_objects),
        states=(old.state, new.state),
        rejections=_subtract(new.load_rejections, old.load_rejections),
        old_rejections=_subtract(old.load_rejections, new.load_rejections),
        closed_queues=_subtract(new_inactive, old_inactive),
        reopened_queues=_subtract(old_inactive, new_inactive),
        already_closed_queues=_intersect(new_inactive, old_inactive),
        evicted=[
            *(f"{name}, on {result.old_title}" for name in sorted(old.evictions - new.evictions)),
            *(f"{name}, on {result.new_title}" for name in sorted(new.evictions - old.evictions)),
        ],
        blockers=[f"On both sides, {text}" for text in _intersect(new.load_rejections, old.load_rejections)],
    )


def _reject_shared_builds(old: Side, new: Side) -> None:
    """Raise Mistake if one custom binary or image replaces two different releases, which would hide their changes."""
    for name in new.components:
        old_sources, new_sources = (side.target.profile.sources.get(name, {}) for side in (old, new))
        for key, source in old_sources.items() & new_sources.items():
            if key != "manifests" and old.target.get_version(name) != new.target.get_version(name):
                raise Mistake(
                    f"The releases of {name} differ, but both sides would run {source}. "
                    f"Move {name}_{key} from the profile or -D to --from or --to."
                )


def _subtract[Key](messages: Mapping[Key, str], others: Mapping[Key, str]) -> list[str]:
    return [message for key, message in messages.items() if key not in others]


def _intersect[Key](messages: Mapping[Key, str], others: Mapping[Key, str]) -> list[str]:
    return [message for key, message in messages.items() if key in others]


def _describe_inactive_queues(stored_objects: dict[Identity, Object]) -> dict[Identity, str]:
    return {key: f"{format_identity(key)}: {message}" for key, message in find_inactive_queues(stored_objects).items()}


def _select_settings(configuration: Object) -> Object:
    """Return the settings that affect scheduling. Kueue logs waitForPodsReady even if a feature gate disables it."""
    ignored_keys = [*LAB_MANAGED_KEYS, "featureGates"]
    if configuration.get("featureGates", {}).get("DisableWaitForPodsReady"):
        ignored_keys.append("waitForPodsReady")
    settings = {key: value for key, value in configuration.items() if key not in ignored_keys}
    return {"apiVersion": API_VERSION, "kind": "Configuration", **settings}


def _list_uncompared(side: Side) -> list[str]:
    header, notices = side.inputs.old.header, list(describe_unloaded_documents(side.inputs.unloaded_documents))
    if header and (pending_count := header.body.get("pendingWorkloads")):
        notices.append(f"The snapshot omits {format_count(pending_count, 'pending Workload')}.")
    if header and (unread_kinds := header.body.get("unreadKinds")):
        notices.append(f"The snapshot could not read its source's {', '.join(unread_kinds)}.")
    if "kubernetes" in side.components:
        notices.append(RANDOM_PLACEMENT_MESSAGE)
    return notices
