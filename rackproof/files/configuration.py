"""Parse Kueue's settings from a `Configuration`, a ConfigMap that contains one, or the manager's Deployment."""

import re
from dataclasses import dataclass, replace
from typing import Any

from rackproof.errors import build_unknown_name_error
from rackproof.files.documents import Document, read_text
from rackproof.files.kueue_options import SETTING, list_options, list_setting_names
from rackproof.kube.resources import Object
from rackproof.requirements import deep_merge

GROUP = "config.kueue.x-k8s.io"
API_VERSION, V1BETA1_API_VERSION = f"{GROUP}/v1beta2", f"{GROUP}/v1beta1"
CONFIG_MAP_KEY = "controller_manager_config.yaml"
# Serving and client settings, which the lab sets itself. None of them affects scheduling.
LAB_MANAGED_KEYS = (
    *("apiVersion", "clientConnection", "controller", "health", "internalCertManagement", "kind", "leaderElection"),
    *("metadata", "metrics", "multiKueue", "namespace", "pprofBindAddress", "queueVisibility", "tls"),
    *("visibilityServer", "webhook"),
)
# The values that Go's strconv.ParseBool accepts.
GATE_VALUES = {
    **dict.fromkeys(("1", "t", "T", "true", "True", "TRUE"), True),
    **dict.fromkeys(("0", "f", "F", "false", "False", "FALSE"), False),
}
# In v1beta1 these sections are disabled unless `enable` is true, and then have defaults that v1beta2 lacks.
V1BETA1_SECTION_DEFAULTS: dict[str, Object] = {
    "fairSharing": {"preemptionStrategies": ["LessThanOrEqualToFinalShare", "LessThanInitialShare"]},
    "waitForPodsReady": {"timeout": "5m", "blockAdmission": True},
}


@dataclass(frozen=True)
class KueueSettings:
    """Kueue's settings, from two objects that an apply replaces independently. An unspecified field is None."""

    configuration: Object | None = None
    """Converted to v1beta2."""
    feature_gates: dict[str, bool] | None = None
    """The feature gates in the Deployment's --feature-gates flag."""
    is_v1beta1: bool = False
    """Whether `configuration` was written in v1beta1."""

    def apply_overrides(self, overrides: KueueSettings) -> KueueSettings:
        return KueueSettings(
            self.configuration if overrides.configuration is None else overrides.configuration,
            self.feature_gates if overrides.feature_gates is None else overrides.feature_gates,
            self.is_v1beta1 if overrides.configuration is None else overrides.is_v1beta1,
        )

    @property
    def effective_configuration(self) -> Object:
        combined = deep_merge(self.configuration or {}, {"featureGates": self.feature_gates or {}})
        return {key: value for key, value in combined.items() if value or key != "featureGates"}

    def to_objects(self) -> list[Object]:
        objects = []
        if self.configuration is not None:
            body = {"apiVersion": API_VERSION, "kind": "Configuration", **self.configuration}
            if self.is_v1beta1:
                sections = {key: {"enable": True} for key in V1BETA1_SECTION_DEFAULTS if key in body}
                body = deep_merge(body, {"apiVersion": V1BETA1_API_VERSION, **sections})
            objects.append(body)
        if self.feature_gates:
            flag = "--feature-gates=" + ",".join(
                f"{name}={str(is_enabled).lower()}" for name, is_enabled in self.feature_gates.items()
            )
            spec = {"template": {"spec": {"containers": [{"name": "manager", "args": [flag]}]}}}
            metadata = {"name": "kueue-controller-manager"}
            objects.append({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec})
        return objects


def parse_kueue_settings(document: Document) -> KueueSettings | None:
    if (document.group, document.kind) == (GROUP, "Configuration"):
        return _parse_configuration(document)
    data = document.body.get("data")
    if document.kind == "ConfigMap" and isinstance(data, dict):
        for embedded_document in read_text(str(data.get(CONFIG_MAP_KEY) or ""), document.file):
            if (embedded_document.group, embedded_document.kind) == (GROUP, "Configuration"):
                return _parse_configuration(
                    replace(embedded_document, source_path=document.source_path and [*document.source_path, "data"])
                )
    if document.kind == "Deployment" and "kueue" in document.name and document.name.endswith("controller-manager"):
        return KueueSettings(feature_gates=_parse_gate_flag(document))
    return None


def reject_typos(document: Document, settings: KueueSettings) -> None:
    """Raise Mistake for a setting that no release has, and for a gate or framework that resembles a known one."""
    parent_path = {"ConfigMap": ["data"], "Deployment": ["spec"]}.get(document.kind, [])
    for option in list_options(settings.effective_configuration):
        if option.releases is None and option.category == SETTING:
            message = str(build_unknown_name_error("setting of Kueue", option.name, option.choices))
        elif intended_name := option.find_intended_name():
            message = f'Kueue has no {option.category} "{option.name}". Did you mean "{intended_name}"?'
        else:
            continue
        raise document.build_error(message, *parent_path, *option.field_path)


def _parse_configuration(document: Document) -> KueueSettings:
    settings = {key: value for key, value in document.body.items() if key not in LAB_MANAGED_KEYS and value is not None}
    for key, value in settings.items():
        if key not in list_setting_names():
            # Its name makes a scenario unsupported. Its value may be confidential, and must not reach a snapshot.
            settings[key] = {}
        elif not isinstance(value, bool if key == "manageJobsWithoutQueueName" else dict):
            raise document.build_error(f'"{value}" is no value for {key}.', key)
    if is_v1beta1 := document.body["apiVersion"] == V1BETA1_API_VERSION:
        _convert_v1beta1(document, settings)
    elif document.body["apiVersion"] != API_VERSION:
        raise document.build_error(f"Kueue reads no {document.body['apiVersion']}.", "apiVersion")
    # The lab enables more frameworks by default than Kueue does.
    settings["integrations"] = {"frameworks": ["batch/job"]} | settings.get("integrations", {})
    _validate_values(document, settings)
    return KueueSettings(settings, is_v1beta1=is_v1beta1)


def _convert_v1beta1(document: Document, settings: Object) -> None:
    for key, defaults in V1BETA1_SECTION_DEFAULTS.items():
        section = {name: value for name, value in settings.pop(key, {}).items() if value not in (None, [])}
        if not isinstance(is_enabled := section.pop("enable", False), bool):
            raise document.build_error(f"{key}.enable must be true or false.", key, "enable")
        if is_enabled:
            settings[key] = defaults | section
    # Kueue's own conversion drops podOptions too.
    settings["integrations"] = {
        name: value for name, value in settings.get("integrations", {}).items() if name != "podOptions"
    }


def _validate_values(document: Document, settings: Object) -> None:
    for key in V1BETA1_SECTION_DEFAULTS:
        if "enable" in settings.get(key, {}):
            raise document.build_error(
                f"{key}.enable exists only in v1beta1. In v1beta2 the section enables it.", key, "enable"
            )
    for name, value in settings.get("featureGates", {}).items():
        if not isinstance(value, bool):
            raise document.build_error(f'The feature gate "{name}" must be true or false.', "featureGates", name)
    frameworks = settings["integrations"]["frameworks"] or []
    if not isinstance(frameworks, list) or not all(isinstance(name, str) for name in frameworks):
        raise document.build_error("integrations.frameworks must be a list of names.", "integrations", "frameworks")


def _parse_gate_flag(deployment: Document) -> dict[str, bool]:
    pod_spec: Any = deployment.body
    for key in ("spec", "template", "spec"):
        pod_spec = pod_spec.get(key) or {}
    gates = {}
    for container in pod_spec.get("containers") or ():
        arguments = "\n".join(str(argument) for key in ("command", "args") for argument in container.get(key) or ())
        # Kueue keeps only the last occurrence of the flag.
        flag_values = re.findall(r"-feature-gates[=\s](.*?)(?= +-|$)", arguments, re.MULTILINE) or [""]
        for entry in filter(str.strip, flag_values[-1].split(",")):
            name, _, value = map(str.strip, entry.partition("="))
            if value not in GATE_VALUES:
                raise deployment.build_error(f'"{entry}" in --feature-gates must be NAME=true or NAME=false.', "spec")
            gates[name] = GATE_VALUES[value]
    return gates
