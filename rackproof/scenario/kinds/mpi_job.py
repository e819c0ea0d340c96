"""A Kubeflow MPIJob: a launcher and its workers."""

from rackproof.kube.resources import Object, Resource
from rackproof.scenario import value_parsers
from rackproof.scenario.roles import build_leader_and_workers, list_single_role_settings
from rackproof.scenario.story import Story
from rackproof.scenario.templates import build_metadata, build_pod_template
from rackproof.scenario.work import Kind, Role, Work, get_count

LAUNCHER = "launcher"
LAUNCHER_IS_WORKER = "launcher is a worker"


class MpiJob(Kind):
    resource = Resource("kubeflow.org/v2beta1", "MPIJob", "mpijobs")
    components = ("mpi-operator",)
    completion_condition = "Succeeded"
    extra_settings = (*list_single_role_settings(LAUNCHER), LAUNCHER_IS_WORKER)
    # The launcher has this label only if it is also a worker. Its index is then 0, and the workers start at 1.
    rank_label = "training.kubeflow.org/replica-index"
    role_labels = ("training.kubeflow.org/replica-type", "training.kubeflow.org/job-role")

    def count_pods_by_role(self, spec: Object) -> dict[str, int]:
        return {name.lower(): get_count(replica_spec) for name, replica_spec in spec["mpiReplicaSpecs"].items()}

    def build_roles(self, story: Story, workers: Role) -> list[Role]:
        self._launcher_is_worker = self.settings.parse_optional(LAUNCHER_IS_WORKER, value_parsers.parse_boolean, False)
        return build_leader_and_workers(story, LAUNCHER, self.settings, workers)

    def build_manifests(self, work: Work) -> list[Object]:
        replicas = {
            role.name.title(): {"replicas": role.pod_count, "template": build_pod_template(work, role)}
            for role in work.roles
        }
        spec = {"runLauncherAsWorker": self._launcher_is_worker, "mpiReplicaSpecs": replicas}
        return [{"metadata": build_metadata(work), "spec": spec}]
