"""Adapt Kueue's v1beta1 objects to the release that loads them.

A release that serves v1beta1 receives them unchanged, so that its own conversion webhook and field ownership apply.
"""

import json
import re
from copy import deepcopy
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from rackproof.files import helm_values
from rackproof.files.configuration import GROUP as CONFIGURATION_GROUP
from rackproof.files.contents import KUEUE_GROUP, PathContents, read_contents
from rackproof.files.documents import Document, format_path
from rackproof.files.ownership import FOREIGN_FIELDS_ANNOTATION
from rackproof.kube.resources import Object
from rackproof.requirements import deep_merge

V1BETA1, V1BETA2 = f"{KUEUE_GROUP}/v1beta1", f"{KUEUE_GROUP}/v1beta2"
API_REMOVAL_RELEASE, CONFIGURATION_REMOVAL_RELEASE = (0, 20), (0, 21)
V1BETA2_QUEUE_FIELDS = ("cohortName", "concurrentAdmissionPolicy")
RENAMED_FUNGIBILITY_POLICIES = {"whenCanBorrow": "Borrow", "whenCanPreempt": "Preempt"}
"""The value of each field that v1beta2 calls MayStopSearch."""
PRIORITY_CLASS_KINDS = {
    f"{KUEUE_GROUP}/workloadpriorityclass": {"group": KUEUE_GROUP, "kind": "WorkloadPriorityClass"},
    "scheduling.k8s.io/priorityclass": {"group": "scheduling.k8s.io", "kind": "PriorityClass"},
}


@cache
def read_contents_for_release(path: Path, kueue_version: str) -> PathContents:
    """Read `path`, and convert what Kueue `kueue_version` would not accept in v1beta1."""
    contents, release = read_contents(path), _parse_minor_release(kueue_version)
    for document in filter(helm_values.uses_structured_overrides, contents.settings_documents):
        if (0,) <= release < helm_values.OVERRIDES_RELEASE:
            raise document.build_error(
                f"The chart of Kueue {kueue_version} ignores {helm_values.OVERRIDES_KEY}. "
                f"Use {helm_values.YAML_KEY}, or set a later release with -D kueue=."
            )
    settings = contents.settings
    if settings.is_v1beta1 and release == (0, 19) and "waitForPodsReady" not in (settings.configuration or {}):
        # Kueue 0.19 enables waitForPodsReady by default only for v1beta2. Later releases enable it for both.
        configuration = deep_merge(settings.configuration or {}, {"featureGates": {"DisableWaitForPodsReady": True}})
        return replace(contents, settings=replace(settings, configuration=configuration))
    if release < API_REMOVAL_RELEASE:
        return contents
    return replace(
        contents,
        setup_documents=list(map(_convert_setup_document, contents.setup_documents)),
        snapshot_work_documents=list(map(_convert_running_work, contents.snapshot_work_documents)),
    )


def describe_unserved_versions(path: Path, kueue_version: str) -> dict[tuple[Path, str], str]:
    """Describe what a real installation of Kueue `kueue_version` rejects for its version, by file and API group."""
    contents, release = read_contents(path), _parse_minor_release(kueue_version)
    descriptions = {
        (document.file, KUEUE_GROUP): f"{format_path(document.file)}: Kueue {kueue_version} does not serve {V1BETA1}, "
        "so the lab converts it to v1beta2."
        for document in contents.setup_documents
        if document.body["apiVersion"] == V1BETA1 and release >= API_REMOVAL_RELEASE
    }
    if contents.settings.is_v1beta1 and release >= CONFIGURATION_REMOVAL_RELEASE:
        file = next(document.file for document in contents.settings_documents if document.kind != "Deployment")
        descriptions[file, CONFIGURATION_GROUP] = (
            f"{format_path(file)}: Kueue {kueue_version} does not start with a v1beta1 Configuration, "
            "so the lab converts it to v1beta2."
        )
    return descriptions


def _parse_minor_release(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def _convert_setup_document(document: Document) -> Document:
    if document.body["apiVersion"] != V1BETA1:
        return document
    converted = document.with_body(deepcopy(document.body) | {"apiVersion": V1BETA2})
    if document.kind == "AdmissionCheck":
        converted.body.get("spec", {}).pop("retryDelayMinutes", None)
    elif document.kind == "ClusterQueue":
        _convert_cluster_queue(converted)
    return converted


def _convert_cluster_queue(document: Document) -> None:
    """Convert `document` in place. A value of the wrong type is left for the API server to reject."""
    spec = document.body.get("spec", {})
    if key := next((key for key in V1BETA2_QUEUE_FIELDS if key in spec), None):
        raise document.build_error(f"{document} is in v1beta1, which has no field spec.{key}.", "spec", key)
    if "cohort" in spec:
        spec["cohortName"] = spec.pop("cohort")
    if isinstance(spec.get("admissionChecks"), list) and (check_names := spec.pop("admissionChecks")):
        # v1beta2 rejects a repeated name.
        spec["admissionChecksStrategy"] = {"admissionChecks": _remove_repeats([{"name": name} for name in check_names])}
    if spec.get("admissionChecksStrategy") in ({}, {"admissionChecks": []}):
        del spec["admissionChecksStrategy"]
    if isinstance(fungibility := spec.get("flavorFungibility"), dict):
        fungibility |= {
            key: "MayStopSearch" for key, name in RENAMED_FUNGIBILITY_POLICIES.items() if fungibility.get(key) == name
        }
    if FOREIGN_FIELDS_ANNOTATION in (annotations := document.metadata.get("annotations", {})):
        paths_by_owner = json.loads(annotations[FOREIGN_FIELDS_ANNOTATION])
        annotations[FOREIGN_FIELDS_ANNOTATION] = json.dumps(
            {owner: list(map(_convert_field_path, paths)) for owner, paths in paths_by_owner.items()}
        )


def _convert_field_path(path: list[str]) -> list[str]:
    match path:
        case ["spec", "cohort"]:
            return ["spec", "cohortName"]
        case ["spec", "admissionChecks"]:
            return ["spec", "admissionChecksStrategy", "admissionChecks"]
    return path


def _remove_repeats(items: list[Any]) -> list[Any]:
    return [item for index, item in enumerate(items) if item not in items[:index]]


def _convert_running_work(document: Document) -> Document:
    """Convert the Workload of a snapshot's work, which has only the fields that `extract_workload` keeps."""
    if document.body.get("workload", {}).get("apiVersion") != V1BETA1:
        return document
    workload = deepcopy(document.body["workload"]) | {"apiVersion": V1BETA2}
    spec = workload["spec"]
    class_name, class_source = spec.pop("priorityClassName", ""), spec.pop("priorityClassSource", "")
    if class_source in PRIORITY_CLASS_KINDS:
        spec["priorityClassRef"] = {**PRIORITY_CLASS_KINDS[class_source], "name": class_name}
    for assignment in workload.get("status", {}).get("admission", {}).get("podSetAssignments", ()):
        if topology := assignment.get("topologyAssignment"):
            topology["slices"] = [_encode_domains(topology.pop("domains"))]
    return document.with_body({**document.body, "workload": workload})


def _encode_domains(domains: list[Object]) -> Object:
    """Encode v1beta1's list of `domains` as one v1beta2 slice, which stores the values level by level."""
    values_by_level = zip(*(domain["values"] for domain in domains), strict=True)
    return {
        "domainCount": len(domains),
        "valuesPerLevel": [{"individual": {"roots": list(values)}} for values in values_by_level],
        "podCounts": {"individual": [domain["count"] for domain in domains]},
    }
