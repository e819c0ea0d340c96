"""The kinds of Kubeflow's Training Operator: workers and, except in a JAXJob, a master."""

from typing import ClassVar

from rackproof.kube.objects import get_labels
from rackproof.kube.resources import Object, Resource
from rackproof.scenario.roles import build_leader_and_workers, list_single_role_settings
from rackproof.scenario.story import Story
from rackproof.scenario.templates import build_metadata, build_pod_template
from rackproof.scenario.work import WORKER, Kind, Role, Work, get_count

MASTER = "master"
REPLICA_TYPE_LABEL = "training.kubeflow.org/replica-type"


class TrainingJob(Kind):
    components = ("training-operator",)
    completion_condition = "Succeeded"
    extra_settings = list_single_role_settings(MASTER)
    rank_label = "training.kubeflow.org/replica-index"
    role_labels = (REPLICA_TYPE_LABEL, "training.kubeflow.org/job-role")
    replica_specs_key: ClassVar[str]
    container_name: ClassVar[str]
    """The operator accepts no other name."""

    def count_pods_by_role(self, spec: Object) -> dict[str, int]:
        return {name.lower(): get_count(replica_spec) for name, replica_spec in spec[self.replica_specs_key].items()}

    def build_roles(self, story: Story, workers: Role) -> list[Role]:
        return build_leader_and_workers(story, MASTER, self.settings, workers)

    def build_manifests(self, work: Work) -> list[Object]:
        replicas = {role.name.title(): self._build_replica_spec(work, role) for role in work.roles}
        return [{"metadata": build_metadata(work), "spec": {self.replica_specs_key: replicas}}]

    def get_rank(self, pod: Object) -> int | None:
        """Return None unless `pod` is a worker, since the index of each replica type starts at 0."""
        return super().get_rank(pod) if get_labels(pod).get(REPLICA_TYPE_LABEL) == WORKER else None

    def _build_replica_spec(self, work: Work, role: Role) -> Object:
        template = build_pod_template(work, role)
        template["spec"]["containers"][0]["name"] = self.container_name
        return {"replicas": role.pod_count, "restartPolicy": "OnFailure", "template": template}


class JaxJob(TrainingJob):
    resource = Resource("kubeflow.org/v1", "JAXJob", "jaxjobs")
    replica_specs_key, container_name = "jaxReplicaSpecs", "jax"
    extra_settings = ()

    def build_roles(self, story: Story, workers: Role) -> list[Role]:
        return [workers]


class PaddleJob(TrainingJob):
    resource = Resource("kubeflow.org/v1", "PaddleJob", "paddlejobs")
    replica_specs_key, container_name = "paddleReplicaSpecs", "paddle"


class PyTorchJob(TrainingJob):
    resource = Resource("kubeflow.org/v1", "PyTorchJob", "pytorchjobs")
    replica_specs_key, container_name = "pytorchReplicaSpecs", "pytorch"


class TensorFlowJob(TrainingJob):
    resource = Resource("kubeflow.org/v1", "TFJob", "tfjobs")
    replica_specs_key, container_name = "tfReplicaSpecs", "tensorflow"


class XgBoostJob(TrainingJob):
    resource = Resource("kubeflow.org/v1", "XGBoostJob", "xgboostjobs")
    replica_specs_key, container_name = "xgbReplicaSpecs", "xgboost"
