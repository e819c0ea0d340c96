"""Set the startup options of the control plane from the user's files."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from rackproof.errors import Mistake
from rackproof.files.configuration import KueueSettings
from rackproof.files.contents import PathContents
from rackproof.files.documents import Document
from rackproof.files.helm_values import require_one_values_file
from rackproof.files.openshift import get_project_node_selector
from rackproof.scenario import value_parsers
from rackproof.scenario.story import Story
from rackproof.schedulers.kueue.process import require_settings
from rackproof.twin.base import FileLoader

TOLERATION_PLUGIN = "ExtendedResourceToleration"
# Admission plugins that are disabled by default, affect pods, and need nothing outside the API server.
OPTIONAL_ADMISSION_PLUGINS = (
    *("AlwaysPullImages", TOLERATION_PLUGIN, "LimitPodHardAntiAffinityTopology"),
    *("PodNodeSelector", "PodTolerationRestriction"),
)
PLUGINS_FLAG = "enable-admission-plugins"


class LoadedSettings:
    """The settings that came from files."""

    def __init__(self, story: Story) -> None:
        self.settings = KueueSettings()
        self.documents: list[Document] = []
        self.directory_documents: dict[str, Document] = {}
        """The document of each field of `settings` whose latest source is a directory of Kueue objects."""

    def record_source(self, contents: PathContents, is_from_directory: bool) -> None:
        for document in contents.settings_documents:
            field_name = "feature_gates" if document.kind == "Deployment" else "configuration"
            if is_from_directory:
                self.directory_documents[field_name] = document
            else:
                self.directory_documents.pop(field_name, None)


def load_configuration(story: Story, path: str) -> None:
    loader = story.get_singleton(FileLoader)
    contents = loader.read_path(path)
    if not contents.settings_documents:
        raise Mistake(f'There is no Configuration of Kueue in "{path}", nor a ConfigMap or Helm values that hold one.')
    loader.skip_documents(
        [*contents.nodes, *contents.setup_documents, *contents.snapshot_work_documents, *contents.other_documents]
    )
    configure_kueue(story, contents)


def configure_kueue(story: Story, contents: PathContents, is_from_directory: bool = False) -> None:
    story.need("kueue")
    loaded = story.get_singleton(LoadedSettings)
    loaded.documents += contents.settings_documents
    require_one_values_file(loaded.documents)
    loaded.settings = loaded.settings.apply_overrides(contents.settings)
    loaded.record_source(contents, is_from_directory)
    if contents.settings.effective_configuration:
        require_settings(story, contents.settings.effective_configuration)


def reject_settings_change(story: Story, contents: PathContents, prune: bool) -> None:
    """Raise Mistake if `contents` changes a setting or, with `prune`, drops one that an earlier directory had."""
    loaded = story.get_singleton(LoadedSettings)
    dropped_documents = {
        field_name: document
        for field_name, document in loaded.directory_documents.items()
        if prune and getattr(loaded.settings, field_name) and getattr(contents.settings, field_name) is None
    }
    cleared_fields: dict[str, Any] = dict.fromkeys(dropped_documents)
    retained_settings = replace(loaded.settings, **cleared_fields)
    # A Configuration also replaces the settings from Gherkin steps.
    current_settings = (
        story.requirements.settings.get("kueue", {})
        if contents.settings.configuration
        else loaded.settings.effective_configuration
    )
    if retained_settings.apply_overrides(contents.settings).effective_configuration != current_settings:
        prefix = "The applied path lacks this object, so pruning deletes it. " if dropped_documents else ""
        raise [*dropped_documents.values(), *contents.settings_documents][0].build_error(
            f"{prefix}Kueue's configuration holds from a scenario's start, so it cannot be changed in one. "
            "Give it in a scenario of its own, or compare the two with `rackproof diff`."
        )


def enable_plugins(story: Story, names: Iterable[str]) -> None:
    plugins = {
        *list_enabled_plugins(story),
        *(value_parsers.parse_choice("admission plugin", str(name), OPTIONAL_ADMISSION_PLUGINS) for name in names),
    }
    if plugins:
        story.require_settings("kubernetes", {"api_server_flags": {PLUGINS_FLAG: ",".join(sorted(plugins))}})


def enable_namespace_plugins(story: Story, namespace: Document) -> None:
    """Enable PodNodeSelector if `namespace` has a project node selector, which OpenShift always enforces."""
    if get_project_node_selector(namespace.body):
        enable_plugins(story, ["PodNodeSelector"])


def list_enabled_plugins(story: Story) -> list[str]:
    return value_parsers.split_items(
        story.plan.requirements.settings.get("kubernetes", {}).get("api_server_flags", {}).get(PLUGINS_FLAG, "")
    )
