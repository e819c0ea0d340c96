"""Run a build of Kueue's TAS suite on the lab, by emulating what it expects of a kind cluster."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.measure import Measurement, measure_command
from rackproof.kube.api import Api, ApiError
from rackproof.kube.journal import Journal
from rackproof.kube.objects import is_deleting
from rackproof.kube.resources import NODE, POD, Resource
from rackproof.requirements import NodeSpec
from rackproof.targets.emulated import EmulatedNodeProvider

DEPLOYMENT = Resource("apps/v1", "Deployment", "deployments")
LEASE = Resource("coordination.k8s.io/v1", "Lease", "leases")
KUEUE_NAMESPACE, MANAGER_NAME, LEASE_NAME = "kueue-system", "kueue-controller-manager", "c1f6bfd2.kueue.x-k8s.io"
GROUP_LABEL = "cloud.provider.com/node-group"
# The first pattern needs Docker. The others are not among the shared behaviors.
SKIP_PATTERN = "NotReady and pods are Pending|elastic jobs|with a new one within the same domain|is not possible$"

SHARED_SCENARIOS = (
    "A job larger than any rack waits, though",
    "A job finishes where it was placed",
    "A job that runs two pods at a time",
    "Four ranks take the first four nodes",
    "that asks for no placement is still kept together",
    "The ranks of a (pod group|stateful set) take the nodes of a block",
    "A pod group runs in an ordinary queue too",
    "A slice has no spare in its rack",
    "A taint drives a pod off its node",
    "A node fails after the job is admitted",
    "A pod ends on a node that takes no new ones",
)
"""Rackproof's scenarios for the same 14 behaviors."""


def run_kueue_suite(binary: Path, directory: Path, kubeconfig: Path) -> Measurement:
    environment = {"KUBECONFIG": str(kubeconfig), "PROJECT_DIR": str(directory), "E2E_TEST_AGNHOST_IMAGE": "none"}
    with closing(Api(kubeconfig)) as api, _emulate_kind_cluster(api):
        return measure_command([binary, f"-ginkgo.skip={SKIP_PATTERN}"], directory, environment)


@contextmanager
def _emulate_kind_cluster(api: Api) -> Iterator[None]:
    node_provider, stop_event = EmulatedNodeProvider(api, {GROUP_LABEL: "tas-group"}, "none"), threading.Event()
    node_provider.provide_nodes([_build_worker_spec(index) for index in range(8)])
    labels = {"labels": {"app": MANAGER_NAME}}
    template = {"metadata": labels, "spec": {"containers": [{"name": "main", "image": "none"}]}}
    spec = {"replicas": 0, "selector": {"matchLabels": labels["labels"]}, "template": template}
    api.create(DEPLOYMENT, {"metadata": {"name": MANAGER_NAME}, "spec": spec}, KUEUE_NAMESPACE)
    api.create(LEASE, {"metadata": {"name": LEASE_NAME}}, KUEUE_NAMESPACE)
    threads = [
        threading.Thread(target=_renew_lease, args=(api, stop_event)),
        threading.Thread(target=_complete_short_lived_pods, args=(api, node_provider, stop_event)),
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop_event.set()
        for thread in threads:
            thread.join()
        api.delete(LEASE, LEASE_NAME, KUEUE_NAMESPACE)
        api.delete(DEPLOYMENT, MANAGER_NAME, KUEUE_NAMESPACE)
        api.delete(NODE, None, labelSelector=GROUP_LABEL)


def _build_worker_spec(index: int) -> NodeSpec:
    topology_labels = {
        "cloud.provider.com/topology-block": f"b{index // 4 + 1}",
        "cloud.provider.com/topology-rack": f"r{index // 2 % 2 + 1}",
    }
    return NodeSpec(f"kind-worker{index + 1 if index else ''}", topology_labels)


def _renew_lease(api: Api, stop_event: threading.Event) -> None:
    while not stop_event.wait(0.25):
        api.patch(
            LEASE, LEASE_NAME, {"spec": {"renewTime": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"}}, KUEUE_NAMESPACE
        )


def _complete_short_lived_pods(api: Api, node_provider: EmulatedNodeProvider, stop_event: threading.Event) -> None:
    with closing(Journal(api, timeout_seconds=0.5)) as journal:
        journal.start_watch(POD)
        while not stop_event.is_set():
            last_revision = journal.revision
            running_pods = [
                pod for pod in journal.list_objects(POD) if pod["status"]["phase"] == "Running" and not is_deleting(pod)
            ]
            with suppress(ApiError):
                node_provider.complete_pods(
                    [pod for pod in running_pods if "entrypoint-tester" in str(pod["spec"]["containers"])]
                )
            journal.try_wait_until(lambda: journal.revision > last_revision)  # noqa: B023
