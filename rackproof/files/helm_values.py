"""Translate a values file of Kueue's Helm chart into the Configuration and the Deployment that the chart renders."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from rackproof.errors import build_unknown_name_error, find_closest_match
from rackproof.files.configuration import API_VERSION, GROUP
from rackproof.files.documents import Document, format_path, read_text
from rackproof.files.kueue_options import MIN_TYPO_SIMILARITY
from rackproof.files.traversal import select_values
from rackproof.kube.resources import Object

SUBCHART_KEY, CONFIG_KEY, MANAGER_KEY, GATES_KEY = "kueue", "managerConfig", "controllerManager", "featureGates"
YAML_KEY, OVERRIDES_KEY = "controllerManagerConfigYaml", "structuredOverrides"
VALUES_KEY = "values"
OVERRIDES_RELEASE = (0, 21)
"""The first chart that reads OVERRIDES_KEY."""
# The top-level keys that identify the chart. Generic ones, such as `nameOverride`, are left out.
CHART_KEYS = (
    *(CONFIG_KEY, MANAGER_KEY, "enableAlphaAPIs", "enableCertManager", "enableKueueViz", "enablePrometheus"),
    *("enableMutatingAdmissionPolicy", "enableVisibilityAPF", "integrationWebhooks", "kueueViz", "mutatingWebhook"),
)
CHART_FRAMEWORKS = (
    *("batch/job", "deployment", "jobset.x-k8s.io/jobset", "kubeflow.org/mpijob", "pod", "statefulset"),
    *("leaderworkerset.x-k8s.io/leaderworkerset", "ray.io/raycluster", "ray.io/rayjob", "ray.io/rayservice"),
    *("trainer.kubeflow.org/trainjob", "workload.codeflare.dev/appwrapper"),
)


def render_values(document: Document) -> list[Document]:
    """Return the settings objects of `document` if it holds the chart's values, and otherwise `document` itself."""
    if document.body.keys() & {"apiVersion", "kind"}:
        return [document]
    is_subchart = isinstance(document.body.get(SUBCHART_KEY), dict)
    values = _get_section(document, SUBCHART_KEY) if is_subchart else document
    if not is_subchart and not any(find_closest_match(key, CHART_KEYS, MIN_TYPO_SIMILARITY) for key in values.body):
        return [document]
    _reject_misplaced_keys(values, CONFIG_KEY, MANAGER_KEY)
    configurations, deployment = _render_configuration(_get_section(values, CONFIG_KEY)), _render_deployment(values)
    has_gate_flag = any(select_values(values.body, MANAGER_KEY, GATES_KEY))
    if has_gate_flag and any(document.body.get(GATES_KEY) is not None for document in configurations):
        raise deployment.build_error(f"Kueue does not start with {GATES_KEY} both here and in its Configuration.")
    return [*configurations, deployment]


def require_one_values_file(settings_documents: Iterable[Document]) -> None:
    """Raise Mistake if `settings_documents` were rendered from several values files, which only Helm can combine."""
    rendered = {document.file: document for document in settings_documents if VALUES_KEY in document.body}
    if len(rendered) > 1:
        first, second, *_ = rendered.values()
        raise second.build_error(
            f"These are values of Kueue's chart, and so is {format_path(first.file)}. Name only one file, "
            "or load the output of `helm template`."
        )


def uses_structured_overrides(document: Document) -> bool:
    return OVERRIDES_KEY in (document.source_path or ())


def _get_section(parent: Document, key: str) -> Document:
    section = parent.body.get(key)
    if not isinstance(section, dict | None):
        raise parent.build_error(f'"{key}" must be `key: value` lines.', key)
    return Document(section or {}, parent.file, parent.source_path and [*parent.source_path, key])


def _reject_misplaced_keys(section: Document, *known_keys: str) -> None:
    """Raise Mistake for a setting that is misspelt or in the wrong section. Helm would silently ignore it."""
    for key in section.body:
        if key in known_keys:
            continue
        if intended_key := find_closest_match(key, known_keys, MIN_TYPO_SIMILARITY):
            raise section.build_error(f'Kueue\'s chart ignores "{key}". Did you mean "{intended_key}"?', key)
        if parent_key := {GATES_KEY: MANAGER_KEY, YAML_KEY: CONFIG_KEY, OVERRIDES_KEY: CONFIG_KEY}.get(key):
            raise section.build_error(f'Kueue\'s chart reads "{key}" only directly under "{parent_key}".', key)


def _render_configuration(section: Document) -> list[Document]:
    """Return no Configuration if the chart's default one applies, which is that of Kueue's release manifests."""
    for key in section.body:
        if key not in (choices := (YAML_KEY, OVERRIDES_KEY, "mode")):
            raise section.build_error(str(build_unknown_name_error(f"key of {CONFIG_KEY}", key, choices)), key)
    if (mode := section.body.get("mode")) not in (None, "structured", "yaml"):
        raise section.build_error(f'{CONFIG_KEY}.mode must be "structured" or "yaml".', "mode")
    type_fields = {"apiVersion": API_VERSION, "kind": "Configuration"}
    if mode != "structured" and (text := section.body.get(YAML_KEY)) is not None:
        if not isinstance(text, str):
            raise section.build_error(f"{YAML_KEY} must be text. Put `|` after its colon.", YAML_KEY)
        match read_text(text, section.file) or [section.with_body(type_fields)]:
            case [parsed] if (parsed.group, parsed.kind) == (GROUP, "Configuration"):
                return [replace(parsed, source_path=section.source_path and [*section.source_path, YAML_KEY])]
        raise section.build_error(f"{YAML_KEY} must hold one Configuration of {GROUP}.", YAML_KEY)
    if mode == "yaml" or not (overrides := _get_section(section, OVERRIDES_KEY)).body:
        return []
    body = type_fields | overrides.body
    if isinstance(integrations := body.get("integrations", {}), dict):
        body["integrations"] = _remove_nulls({"frameworks": list(CHART_FRAMEWORKS)} | integrations)
    return [overrides.with_body(_remove_nulls(body))]


def _remove_nulls(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: _remove_nulls(child) for key, child in value.items() if child is not None}


def _render_deployment(values: Document) -> Document:
    manager = _get_section(values, MANAGER_KEY)
    _reject_misplaced_keys(manager, GATES_KEY)
    _reject_misplaced_keys(_get_section(manager, "manager"))
    gates = manager.body.get(GATES_KEY) or []
    if not isinstance(gates, list) or not all(map(_is_gate_entry, gates)):
        raise manager.build_error(f"{GATES_KEY} must be a list of `name:` and `enabled: true` or `false`.", GATES_KEY)
    flag = "--feature-gates=" + ",".join(f"{gate['name']}={gate['enabled']}" for gate in gates)
    other_values = {key: value for key, value in values.body.items() if key != CONFIG_KEY}
    other_values[MANAGER_KEY] = {key: value for key, value in manager.body.items() if key != GATES_KEY}
    body: Object = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "kueue-controller-manager"},
        "spec": {"template": {"spec": {"containers": [{"name": "manager", "args": [flag]}]}}},
        # Not loaded. `rackproof diff` lists the paths that change.
        VALUES_KEY: other_values,
    }
    return Document(body, values.file, manager.source_path and [*manager.source_path, GATES_KEY])


def _is_gate_entry(entry: object) -> bool:
    return isinstance(entry, dict) and isinstance(entry.get("name"), str) and isinstance(entry.get("enabled"), bool)
