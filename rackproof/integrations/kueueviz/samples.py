"""Sample objects that `rackproof up --dashboard` creates in the lab, so that every page has content."""

from contextlib import closing, suppress
from pathlib import Path

import yaml

from rackproof.kube.api import ConflictError
from rackproof.kube.journal import Journal
from rackproof.kube.objects import SCENARIO_LABEL, get_condition
from rackproof.kube.resources import JOB, NAMESPACE, Object
from rackproof.requirements import NodeSpec
from rackproof.schedulers.kueue import api as kueue
from rackproof.targets.base import ClusterConnection, NodeProvider
from rackproof.targets.profile import Profile

SAMPLES_PATH = Path(__file__).with_name("samples.yaml")
SAMPLE_NAMESPACE = "samples"
KINDS = (kueue.FLAVOR, kueue.COHORT, kueue.PRIORITY_CLASS, kueue.CLUSTER_QUEUE, kueue.LOCAL_QUEUE)


def add_samples(connection: ClusterConnection, profile: Profile) -> None:
    """Create the sample objects that do not exist yet, and wait until Kueue has evaluated each job."""
    samples = yaml.safe_load(SAMPLES_PATH.read_text().replace("GPU_RESOURCE", profile.gpu))
    api, node_provider = connection.api, connection.create_node_provider({SCENARIO_LABEL: SAMPLE_NAMESPACE})
    for node in samples["nodes"]:
        with suppress(ConflictError):
            node_provider.provide_nodes([NodeSpec(**node)])
    objects = [(resource, manifest) for resource in KINDS for manifest in samples[resource.plural]]
    jobs = [_build_job(sample, node_provider) for sample in samples["jobs"]]
    for resource, body in [
        (NAMESPACE, {"metadata": {"name": SAMPLE_NAMESPACE}}),
        *objects,
        *((JOB, job) for job in jobs),
    ]:
        with suppress(ConflictError):
            api.create(resource, body, SAMPLE_NAMESPACE)
    with closing(Journal(api, profile.patience)) as journal:
        journal.start_watch(kueue.WORKLOAD, SAMPLE_NAMESPACE)
        journal.wait_until(
            "Kueue to answer the sample jobs",
            lambda: (
                sum(bool(get_condition(workload, "QuotaReserved")) for workload in journal.list_objects(kueue.WORKLOAD))
                >= len(jobs)
            ),
        )


def _build_job(sample: Object, node_provider: NodeProvider) -> Object:
    pod_spec = node_provider.build_pod_spec()
    containers = [{**container, "resources": {"limits": sample["needs"]}} for container in pod_spec["containers"]]
    labels = {kueue.qualify_key("queue-name"): sample["queue"], kueue.qualify_key("priority-class"): sample["priority"]}
    return {
        "metadata": {"name": sample["name"], "labels": labels},
        "spec": {
            "completions": sample["pods"],
            "parallelism": sample["pods"],
            "template": {"spec": {**pod_spec, "containers": containers, "restartPolicy": "Never"}},
        },
    }
