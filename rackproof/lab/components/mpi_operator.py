"""Kubeflow's MPI operator. Its health check binds a fixed port on every interface."""

from typing import TYPE_CHECKING

from rackproof.kube.resources import LEASE
from rackproof.lab.operators import Operator

if TYPE_CHECKING:
    from rackproof.lab.environment import LabEnvironment

LEASE_NAMESPACE = "kube-system"


class MpiOperator(Operator):
    name = "mpi-operator"
    releases = ("0.8.2",)
    go_module, main_package = "github.com/kubeflow/mpi-operator", "cmd/mpi-operator"
    crd_patterns = ("manifests/base/kubeflow.org_mpijobs.yaml",)
    crd_name_patterns = ("mpijobs.kubeflow.org",)
    install_url = "https://raw.githubusercontent.com/kubeflow/mpi-operator/v{}/deploy/v2beta1/mpi-operator.yaml"
    indicator_resource = "mpijobs.kubeflow.org"
    indicator_api_version = "v2beta1"
    image_templates = ("docker.io/mpioperator/mpi-operator:{}",)
    kueue_frameworks = ("kubeflow.org/mpijob",)
    binds_all_interfaces = True

    def start(self, lab: LabEnvironment) -> None:
        lab.start_isolated_process(
            self,
            self.name,
            f"--lock-namespace={LEASE_NAMESPACE}",
            "--kube-api-qps=2000",
            "--kube-api-burst=4000",
            "--controller-queue-rate-limit=1000",
        )
        # Leader election cannot be disabled, and the Lease takes 15 s to expire.
        lab.restart_callbacks.append(lambda: lab.api.delete(LEASE, self.name, LEASE_NAMESPACE))
