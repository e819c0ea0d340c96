"""Compare the scheduling fields of two versions of an object semantically, and describe each difference."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from rackproof.kube.allowlist import filter_object
from rackproof.kube.objects import get_annotations, get_labels, parse_resource_quantity
from rackproof.kube.resources import Object

type FieldPath = tuple[str, ...]

# Every field that is not listed here is compared, so a field that a later release adds is never missed.
IGNORED_FIELDS = ("apiVersion", "description", "finalizers", "kind", "metadata", "spec", "status")
SCHEDULING_METADATA_KEY = re.compile(
    r"(kueue\.x-k8s\.io|kubeflow\.org|scheduler\.alpha\.kubernetes\.io)/|^openshift\.io/node-selector$"
)
NAMESPACE_NAME_LABEL = "kubernetes.io/metadata.name"
QUANTITY_FIELDS = {"weight"}
QUANTITY_MAPS = {
    *("allocatable", "default", "defaultRequest", "hard", "limits", "max", "maxLimitRequestRatio", "min"),
    *("outputs", "podFixed", "requests", "resourceWeights"),
}
STRING_MAPS = {"annotations", "labels", "matchLabels", "nodeLabels", "nodeSelector", "parameters"}
DURATION_FIELDS = {
    *("afterDeactivatedByKueue", "afterFinished", "recoveryTimeout", "timeout", "usageHalfLifeTime"),
    "usageSamplingInterval",
}
DURATION_PART = re.compile(r"([0-9]+\.?[0-9]*|\.[0-9]+)(ms|h|m|s)")
MILLISECONDS_PER_UNIT = {"h": 3_600_000, "m": 60_000, "s": 1000, "ms": 1}
LABEL_SELECTORS = {"managedJobsNamespaceSelector", "namespaceSelector"}
UNORDERED_LISTS = {
    *("accessModes", "admissionChecks", "admissionPlugins", "deviceClassNames", "excludeResourcePrefixes"),
    *("externalFrameworks", "frameworks", "labelKeysToCopy", "managedResources", "matchExpressions", "nodeSelector"),
    *("nodeTaints", "onFlavors", "scopes", "taints", "tolerations", "values"),
}
LIST_KEYS = {"deviceClassMappings": "name", "limits": "type", "transformations": "input"}
TAINT_LISTS = {"nodeTaints", "taints", "tolerations"}
TAINT_DEFAULTS = {"effect": "", "key": "", "operator": "Equal", "value": ""}
# Elsewhere an empty map differs from a missing one: `fairSharing: {}` in Kueue's Configuration enables the feature.
OPTIONAL_MAPS = {
    *("admissionChecksStrategy", "featureGates", "objectRetentionPolicies", "podSetUpdates", "requeuingStrategy"),
    *("resources", "workloads", *QUANTITY_MAPS, *STRING_MAPS),
}


@dataclass(frozen=True)
class CanonicalValue:
    """A value with several representations. Equality compares only `canonical`."""

    canonical: object
    text: str = field(compare=False)


# Defaults that the API server does not set, by the last two elements of the field path.
IMPLICIT_DEFAULTS: dict[FieldPath, object] = {
    ("admissionFairSharing", "usageSamplingInterval"): CanonicalValue(300_000, "5m"),
    ("fairSharing", "weight"): CanonicalValue(1, "1"),
    ("globalDefault",): False,
    ("manageJobsWithoutQueueName",): False,
    ("requeuingStrategy", "backoffBaseSeconds"): 60,
    ("requeuingStrategy", "backoffMaxSeconds"): 3600,
    ("requeuingStrategy", "timestamp"): "Eviction",
    ("unschedulable",): False,
    ("waitForPodsReady", "blockAdmission"): False,
}


def describe_field_changes(old_object: Object, new_object: Object) -> list[str]:
    """Return one line for each scheduling field that differs. Both objects must have the same API version.

    Only allowlisted values are printed, since the output is pasted into pull requests.
    """
    descriptions = []
    old_allowed, new_allowed = (_extract_fields(filter_object(api_object)) for api_object in (old_object, new_object))
    allowed_values = {path: values for path, *values in find_differences(old_allowed, new_allowed)}
    for path, *values in find_differences(_extract_fields(old_object), _extract_fields(new_object)):
        default = IMPLICIT_DEFAULTS.get(path[-2:])
        old_value, new_value = (default if value is None else value for value in values)
        if old_value != new_value:
            change = f"{_format_value(old_value)} -> {_format_value(new_value)}"
            descriptions.append(f"{'.'.join(path)}: {change if allowed_values.get(path) == values else 'changed'}")
    return descriptions


def find_differences(old_value: Any, new_value: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any, Any]]:
    """Yield the path and both values of each leaf that differs. A missing value is None, and a list is a leaf."""
    if old_value == new_value:
        return
    if (old_value or new_value) and all(isinstance(value, dict | None) for value in (old_value, new_value)):
        old_map, new_map = old_value or {}, new_value or {}
        for key in old_map | new_map:
            yield from find_differences(old_map.get(key), new_map.get(key), (*path, str(key)))
    else:
        yield path, old_value, new_value


def _extract_fields(api_object: Object) -> Object:
    kind = api_object.get("kind")
    fields = {
        key: value for key, value in (api_object | api_object.get("spec", {})).items() if key not in IGNORED_FIELDS
    }
    if "metadata" in api_object:
        fields["labels"] = {
            key: value
            for key, value in get_labels(api_object).items()
            if SCHEDULING_METADATA_KEY.search(key) or (kind in ("Namespace", "Node") and key != NAMESPACE_NAME_LABEL)
        }
        fields["annotations"] = {
            key: value for key, value in get_annotations(api_object).items() if SCHEDULING_METADATA_KEY.search(key)
        }
    if kind == "Node":
        fields["allocatable"] = api_object["status"]["allocatable"]
        fields["conditions"] = {
            condition["type"]: condition["status"]
            for condition in api_object["status"]["conditions"]
            if condition["type"] == "Ready" or condition["status"] != "False"
        }
    if kind == "Topology":
        fields["levels"] = [level["nodeLabel"] for level in fields.get("levels", ())]
    quotas = dict(_extract_quotas(fields.pop("resourceGroups", ())))
    return {**quotas, **_normalize_value(fields, ())}


def _extract_quotas(resource_groups: list[Object]) -> Iterator[tuple[str, object]]:
    """Yield the flavor order and quotas of each group. The order of groups and of resources is not significant."""
    for group in resource_groups:
        resource_names = ", ".join(sorted(group["coveredResources"]))
        yield f"flavors for {resource_names}", [flavor["name"] for flavor in group["flavors"]]
        for flavor in group["flavors"]:
            for resource in flavor["resources"]:
                for key in sorted(resource.keys() - {"name"}, reverse=True):
                    yield f"{key} of {resource['name']} in flavor {flavor['name']}", _parse_quantity(resource[key])


def _normalize_value(value: Any, path: FieldPath) -> Any:
    """Return None for a value that means the same as a missing one."""
    parent_key, key = ("", "", *path)[-2:]
    if isinstance(value, list):
        return _normalize_list(value, path) if value else None
    if isinstance(value, dict):
        if key in LABEL_SELECTORS:
            return _format_selector(value)
        if key in STRING_MAPS:
            return value or None
        if parent_key in TAINT_LISTS:
            value = {name: item for name, item in value.items() if item != TAINT_DEFAULTS.get(name)}
            value.pop("timeAdded", None)
        if parent_key == "transformations":
            value = {"strategy": "Retain"} | value
        entries = {name: _normalize_value(item, (*path, name)) for name, item in value.items()}
        entries = {name: item for name, item in entries.items() if item is not None}
        return entries if entries or key not in OPTIONAL_MAPS else None
    if value is not None and (key in QUANTITY_FIELDS or parent_key in QUANTITY_MAPS):
        return _parse_quantity(value)
    return _parse_duration(value) if key in DURATION_FIELDS and isinstance(value, str) else value


def _normalize_list(items: list[Any], path: FieldPath) -> Any:
    if path[-1] not in UNORDERED_LISTS and all(isinstance(item, dict) for item in items):
        keys = [str(item.get(LIST_KEYS.get(path[-1]), index)) for index, item in enumerate(items)]
        if len(set(keys)) == len(keys):
            return {key: _normalize_value(item, (*path, key)) for key, item in zip(keys, items, strict=True)}
    normalized_items = [_normalize_value(item, (*path, "")) for item in items]
    return sorted(normalized_items, key=_format_value) if path[-1] in UNORDERED_LISTS else normalized_items


def _parse_quantity(value: object) -> object:
    text = str(value).strip()
    try:
        return CanonicalValue(parse_resource_quantity(text), text)
    except ValueError:
        return value


def _parse_duration(text: str) -> object:
    if DURATION_PART.sub("", text):
        return text
    parts = DURATION_PART.findall(text)
    return CanonicalValue(sum(Decimal(number) * MILLISECONDS_PER_UNIT[unit] for number, unit in parts), text)


def _format_selector(selector: Object) -> str:
    terms = {f"{key} in ({value})" for key, value in (selector.get("matchLabels") or {}).items()}
    for expression in selector.get("matchExpressions") or ():
        values = f" ({', '.join(sorted(set(expression['values'])))})" if expression.get("values") else ""
        terms.add(f"{expression['key']} {expression['operator'].lower()}{values}")
    return " and ".join(sorted(terms)) or "all namespaces"


def _format_value(value: object) -> str:
    match value:
        case None:
            return "unset"
        case CanonicalValue():
            return value.text
        case bool():
            return str(value).lower()
        case list():
            return f"[{', '.join(map(_format_value, value))}]"
        case dict():
            return "{" + ", ".join(f"{key}: {_format_value(value[key])}" for key in sorted(value)) + "}"
    return str(value) or '""'
