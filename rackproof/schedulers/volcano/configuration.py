"""The scheduler configuration that a scenario runs: the lab's, or that of a user's ConfigMap."""

from dataclasses import dataclass

from rackproof.files.documents import Document, read_text
from rackproof.files.traversal import select_strings, select_values
from rackproof.files.unmodelled import UnsupportedCause, reject_causes
from rackproof.kube.resources import Object
from rackproof.scenario.story import Story

CONFIG_MAP_KEY = "volcano-scheduler.conf"
MODELLED_SECTIONS = {"actions", "tiers", "configurations"}
MODELLED_ACTIONS = {"enqueue", "allocate", "backfill", "preempt", "reclaim"}
QUOTA_PLUGINS = {"capacity", "proportion"}
MODELLED_PLUGINS = {
    *("binpack", "conformance", "drf", "gang", "network-topology-aware", "nodegroup", "nodeorder", "overcommit"),
    *("predicates", "priority", "resource-strategy-fit", *QUOTA_PLUGINS),
}
"""The others call a service, read a node agent's data, or depend on time."""


@dataclass(frozen=True)
class Configuration:
    """The defaults describe the lab's configuration, as far as a result is interpreted by it."""

    actions: frozenset[str] = frozenset({"preempt"})
    plugins: frozenset[str] = frozenset({"capacity"})
    has_hierarchy: bool = False
    is_loaded: bool = False


def is_config_map(document: Document) -> bool:
    return document.kind == "ConfigMap" and bool(select_strings(document.body, "data", CONFIG_MAP_KEY))


def get_configuration(story: Story) -> Configuration:
    body = story.plan.requirements.settings.get("volcano", {}).get("configuration")
    return _parse_configuration(body) if body else Configuration()


def require_configuration(story: Story, config_map: Document) -> None:
    """Make the lab run the configuration in `config_map`. Raise Unsupported for one that is not modelled."""
    if "volcano" in story.requirements.settings:
        raise config_map.build_error("This is a second configuration of Volcano, which can have only one.")
    documents = read_text(min(select_strings(config_map.body, "data", CONFIG_MAP_KEY)), config_map.file)
    if len(documents) != 1 or not isinstance(documents[0].body.get("actions"), str):
        raise config_map.build_error(f'{CONFIG_MAP_KEY} must be one YAML document with the text "actions".', "data")
    body = documents[0].body
    reject_causes([UnsupportedCause(config_map, reason, ("data",)) for reason in _list_unsupported_reasons(body)])
    story.require_settings("volcano", {"configuration": body})
    plugins = ", ".join(map(str, select_values(body, "tiers", "plugins", "name")))
    story.notes.append(f"Volcano runs the configuration of {config_map}: actions {body['actions']}; plugins {plugins}.")


def _parse_configuration(body: Object) -> Configuration:
    plugins = [plugin for plugin in select_values(body, "tiers", "plugins") if isinstance(plugin, dict)]
    return Configuration(
        frozenset(action.strip() for action in body["actions"].split(",")),
        frozenset(str(plugin.get("name")) for plugin in plugins),
        any(plugin.get("name") == "capacity" and plugin.get("enableHierarchy") is True for plugin in plugins),
        is_loaded=True,
    )


def _list_unsupported_reasons(body: Object) -> list[str]:
    configuration = _parse_configuration(body)
    reasons = [
        f'Rackproof does not model its {category} "{name}"'
        for category, names in (
            ("section", set(map(str, body)) - MODELLED_SECTIONS),
            ("action", configuration.actions - MODELLED_ACTIONS),
            ("plugin", configuration.plugins - MODELLED_PLUGINS),
        )
        for name in sorted(names)
    ]
    if "gang" not in configuration.plugins or "allocate" not in configuration.actions:
        reasons.append("Rackproof observes Volcano through the plugin gang and the action allocate")
    if "preempt" in configuration.actions and not (
        "enqueue" in configuration.actions and configuration.plugins & QUOTA_PLUGINS
    ):
        reasons.append("without enqueue and capacity or proportion, Rackproof's cycle probe would disturb preempt")
    return reasons
