"""Accessors and predicates for API objects."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache

from rackproof.kube.resources import Object

HOSTNAME_LABEL = "kubernetes.io/hostname"
RUN_LABEL = "rackproof.test/run"
SCENARIO_LABEL = "rackproof.test/scenario"
CYCLE_PROBE_SUFFIX = "-cycle-probe"
"""Follows the scenario ID in the names of the objects that detect scheduling cycles."""


def get_name(api_object: Object) -> str:
    name: str = api_object["metadata"]["name"]
    return name


def get_resource_version(api_object: Object) -> int:
    """Return the resourceVersion as an integer. All kinds share one etcd, so it orders writes across kinds."""
    return int(api_object["metadata"]["resourceVersion"])


def get_uid(api_object: Object) -> str:
    uid: str = api_object["metadata"]["uid"]
    return uid


def get_annotations(api_object: Object) -> dict[str, str]:
    return api_object["metadata"].get("annotations") or {}


def get_labels(api_object: Object) -> dict[str, str]:
    return api_object["metadata"].get("labels") or {}


def get_condition(api_object: Object, condition_type: str) -> Object | None:
    return next(
        (entry for entry in api_object.get("status", {}).get("conditions") or () if entry["type"] == condition_type),
        None,
    )


def is_condition_true(api_object: Object, condition_type: str) -> bool:
    status_condition = get_condition(api_object, condition_type)
    return status_condition is not None and status_condition["status"] == "True"


def is_deleting(api_object: Object) -> bool:
    return "deletionTimestamp" in api_object["metadata"]


def has_terminated(pod: Object) -> bool:
    return pod["status"].get("phase") in ("Succeeded", "Failed")


def is_still_unschedulable(old_pod: Object | None, new_pod: Object) -> bool:
    """Return whether both versions of a pod are Unschedulable, with no other significant change between them."""

    def summarize_pod(pod: Object) -> object:
        scheduled = get_condition(pod, "PodScheduled") or {}
        is_unschedulable = scheduled.get("reason") == "Unschedulable"
        return is_unschedulable and (
            pod["spec"],
            is_deleting(pod),
            pod["status"].get("phase"),
            len(pod["status"]["conditions"]),
        )

    return bool(old_pod and (old_summary := summarize_pod(old_pod)) and old_summary == summarize_pod(new_pod))


def matches_selector(selector: Object, labels: Mapping[str, str]) -> bool:
    """Evaluate a label selector or a node selector term on `labels`. `Gt` and `Lt` count as `Exists`."""

    def matches_expression(expression: Object) -> bool:
        key, operator = expression["key"], expression["operator"]
        is_present = labels.get(key) in expression["values"] if operator in ("In", "NotIn") else key in labels
        return is_present != (operator in ("NotIn", "DoesNotExist"))

    has_labels = (selector.get("matchLabels") or {}).items() <= labels.items()
    return has_labels and all(map(matches_expression, selector.get("matchExpressions") or ()))


def find_toleration(tolerations: Iterable[Object], taint: Object) -> Object | None:
    """Return the first of `tolerations` that matches `taint`. Kubernetes uses that one's `tolerationSeconds`."""
    return next(
        (
            toleration
            for toleration in tolerations
            if (toleration.get("key") or taint["key"]) == taint["key"]
            and (toleration.get("effect") or taint["effect"]) == taint["effect"]
            and (toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", ""))
        ),
        None,
    )


def tolerates_taint(pod: Object, taint: Object) -> bool:
    """Return whether `pod` tolerates `taint`, with or without `tolerationSeconds`."""
    return find_toleration(pod["spec"].get("tolerations", ()), taint) is not None


def format_current_time() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@lru_cache(maxsize=4096)
def parse_resource_quantity(text: str | int) -> Decimal:
    from kubernetes.utils.quantity import parse_quantity

    return Decimal(parse_quantity(text))  # type: ignore[no-untyped-call]
