"""Kubeflow's Training Operator. Its webhook listens on every interface."""

import json
from typing import TYPE_CHECKING

from rackproof.lab.network_namespace import PRIVATE_TMP_VARIABLE
from rackproof.lab.operators import FIXED_WEBHOOK_PORT, Operator

if TYPE_CHECKING:
    from rackproof.lab.environment import LabEnvironment

SCHEMES = ("jaxjob", "paddlejob", "pytorchjob", "tfjob", "xgboostjob")
"""Its kinds, except MPIJob, whose CRD has the same name as the MPI operator's."""
SCHEME_FLAGS = tuple(f"--enable-scheme={scheme}" for scheme in SCHEMES)


class TrainingOperator(Operator):
    name = "training-operator"
    releases = ("1.9.4",)
    go_module, main_package = "github.com/kubeflow/training-operator", "cmd/training-operator.v1"
    crd_patterns = tuple(f"manifests/base/crds/kubeflow.org_{scheme}s.yaml" for scheme in SCHEMES)
    crd_name_patterns = tuple(f"{scheme}s.kubeflow.org" for scheme in SCHEMES)
    install_url = "https://github.com/kubeflow/training-operator.git/manifests/overlays/standalone?ref=v{}"
    foreign_name_prefixes = ("mpijobs.kubeflow.org",)
    indicator_resource = "pytorchjobs.kubeflow.org"
    indicator_api_version = "v1"
    webhook_patterns = ("manifests/base/webhook/manifests.yaml",)
    kueue_frameworks = tuple(f"kubeflow.org/{scheme}" for scheme in SCHEMES)
    binds_all_interfaces = True

    def start(self, lab: LabEnvironment) -> None:
        from rackproof.lab.kueue_certificates import create_webhook_certificates
        from rackproof.lab.webhooks import WebhookServer

        namespace = f"{self.name}-system"
        server = WebhookServer(lab, create_webhook_certificates(lab, namespace, self.name)[0])
        server.register_webhooks(self.name, lab.load_webhook_configurations(self))
        lab.start_isolated_process(
            self,
            self.name,
            *SCHEME_FLAGS,
            "--metrics-bind-address=0",
            "--health-probe-bind-address=0",
            f"--webhook-service-name={self.name}-webhook-service",
            f"--webhook-secret-name={self.name}-webhook-server-cert",
            "--controller-threads=5",
            "--kube-api-qps=2000",
            "--kube-api-burst=4000",
            "--zap-log-level=info",
            environment={"MY_POD_NAMESPACE": namespace, **self._prepare_private_tmp(lab)},
            served_port=FIXED_WEBHOOK_PORT,
        )
        server.forward_to_isolated_process(self.name)
        server.wait_until_served(self.name)

    def _prepare_private_tmp(self, lab: LabEnvironment) -> dict[str, str]:
        """Prepare a private /tmp, where the operator reads its certificate, and return the environment variables.

        The mount may hide the lab directory, so write a kubeconfig next to the certificate.
        """
        kubeconfig = json.loads(lab.direct_kubeconfig.read_text())
        kubeconfig["clusters"][0]["cluster"]["certificate-authority"] = "ca.crt"
        lab.write_file(f"{self.name}/ca.crt", lab.authority.cert_pem.bytes().decode())
        tmp_directory = lab.write_file(f"{self.name}/kubeconfig", kubeconfig).parent
        return {
            PRIVATE_TMP_VARIABLE: str(tmp_directory),
            "TMPDIR": "/tmp",
            "HOME": "/tmp",
            "KUBECONFIG": "/tmp/kubeconfig",
        }
