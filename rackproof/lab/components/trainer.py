"""Kubeflow Trainer, which turns a TrainJob into a JobSet."""

from pathlib import Path

from rackproof.kube.resources import Object
from rackproof.lab.operators import ConfiguredOperator


class Trainer(ConfiguredOperator):
    name = "trainer"
    releases = ("2.2.1", "2.4.0")
    requires = ("jobset",)
    go_module, main_package = "github.com/kubeflow/trainer", "cmd/trainer-controller-manager"
    crd_patterns = ("manifests/base/crds/trainer.*.yaml",)
    crd_name_patterns = ("*.trainer.kubeflow.org",)
    install_url = "https://github.com/kubeflow/trainer.git/manifests/overlays/manager?ref=v{}"
    foreign_name_prefixes = ("jobset",)
    indicator_resource = "trainjobs.trainer.kubeflow.org"
    indicator_api_version = "v1alpha1"
    image_templates = ("ghcr.io/kubeflow/trainer/trainer-controller-manager:v{}",)
    webhook_patterns = ("manifests/base/webhook/manifests.yaml",)
    kueue_frameworks = ("trainer.kubeflow.org/trainjob",)
    configuration_group = "config.trainer.kubeflow.org"

    def build_certificate_settings(self, certificate_directory: Path) -> Object:
        """Disable its certificate manager. It has no directory setting, and reads the certificate under TMPDIR."""
        return {"certManagement": {"enable": False}}
