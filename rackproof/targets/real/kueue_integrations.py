"""Check that a cluster's Kueue manages exactly the work that a scenario submits to a queue.

A served CRD does not prove that: Kueue ignores the kinds and namespaces that its configuration leaves out.
"""

import re

import orjson
import yaml

from rackproof.errors import Unsupported
from rackproof.kube.api import Api, ForbiddenError, NotFoundError
from rackproof.kube.objects import get_labels, matches_selector
from rackproof.kube.resources import CONFIG_MAP, Object
from rackproof.requirements import WorkKind

CONFIG_MAP_NAME, CONFIG_MAP_KEY = "kueue-manager-config", "controller_manager_config.yaml"
DEFAULT_FRAMEWORKS = ("batch/job",)
QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
# Kueue's webhooks suspend a job, gate a pod, or mark the pod template of a Deployment or a similar kind.
SUSPENSION_PATTERN = re.compile(rb'"suspend":true|"kueue\.x-k8s\.io/(admission|pod-suspending-parent|queue-name)"')


def read_configuration(api: Api, namespace: str) -> Object | None:
    """Return the Configuration of the Kueue in `namespace`, or None if it cannot be read."""
    try:
        configuration = yaml.safe_load(api.get(CONFIG_MAP, CONFIG_MAP_NAME, namespace)["data"][CONFIG_MAP_KEY])
    except ForbiddenError, NotFoundError, KeyError, yaml.YAMLError:
        return None
    return configuration if isinstance(configuration, dict) else None


def check_framework(work_kind: WorkKind, configuration: Object) -> None:
    """Raise Unsupported if `work_kind` is queued and `configuration` lacks its integration."""
    frameworks = (configuration.get("integrations") or {}).get("frameworks") or DEFAULT_FRAMEWORKS
    group = work_kind.api_version.rpartition("/")[0]
    framework = work_kind.kind.lower() if group in ("", "apps") else f"{group}/{work_kind.kind.lower()}"
    if work_kind.is_queued and framework not in frameworks:
        raise Unsupported(
            f'It queues a {work_kind.kind}, and "{framework}" is not in this Kueue\'s integrations.frameworks.'
        )


def check_namespace(namespace: Object, configuration: Object) -> None:
    """Raise Unsupported if Kueue ignores `namespace`. Its webhook would suspend a job there, and nothing resume it."""
    if not matches_selector(selector := configuration.get("managedJobsNamespaceSelector") or {}, get_labels(namespace)):
        raise Unsupported(
            f"It queues work, and the profile's namespace_labels do not match this Kueue's "
            f"managedJobsNamespaceSelector: {orjson.dumps(selector).decode()}"
        )


def would_kueue_suspend(api: Api, collection_path: str, manifest: Object) -> bool:
    """Return whether Kueue's webhook suspends `manifest` in a dry run, which stores nothing."""
    mutated = api.request_json("POST", collection_path, manifest, {"dryRun": "All"})
    return bool(SUSPENSION_PATTERN.search(orjson.dumps(mutated["spec"])))


def check_submission(api: Api, collection_path: str, manifest: Object, is_queued: bool) -> None:
    """Raise Unsupported unless Kueue manages `manifest` if and only if `is_queued`."""
    if would_kueue_suspend(api, collection_path, manifest) == is_queued:
        return
    raise Unsupported(
        f"It queues a {manifest['kind']}, which this Kueue would not manage. Its integrations.frameworks must have "
        "the kind, and its namespace selectors must match the profile's namespace_labels."
        if is_queued
        else f"It submits a {manifest['kind']} with no queue, which this Kueue would suspend "
        "(manageJobsWithoutQueueName)."
    )
