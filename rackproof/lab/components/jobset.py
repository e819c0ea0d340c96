"""The JobSet operator, with its webhooks."""

from packaging.version import Version

from rackproof.lab.operators import ConfiguredOperator

MIN_KUBERNETES_VERSION = "1.32"
"""Earlier releases reject its CRD, because a validation rule reads a field named "namespace"."""


class JobSet(ConfiguredOperator):
    name = "jobset"
    releases = ("0.12.0", "0.13.0")
    go_module, main_package = "sigs.k8s.io/jobset", "."
    crd_patterns = ("config/components/crd/bases/*.yaml",)
    crd_name_patterns = ("*.jobset.x-k8s.io",)
    install_url = "https://github.com/kubernetes-sigs/jobset/releases/download/v{}/manifests.yaml"
    indicator_resource = "jobsets.jobset.x-k8s.io"
    indicator_api_version = "v1alpha2"
    image_templates = ("registry.k8s.io/jobset/jobset:v{}",)
    webhook_patterns = ("config/components/webhook/manifests.yaml",)
    kueue_frameworks = ("jobset.x-k8s.io/jobset",)
    configuration_group = "config.jobset.x-k8s.io"
    pod_label = "jobset.sigs.k8s.io/jobset-name"

    def get_unsupported_reason(self, versions: dict[str, str]) -> str | None:
        if Version(versions["kubernetes"]) >= Version(MIN_KUBERNETES_VERSION):
            return None
        return (
            f"JobSet {versions[self.name]} needs Kubernetes {MIN_KUBERNETES_VERSION} or later, "
            f"and this is {versions['kubernetes']}."
        )
