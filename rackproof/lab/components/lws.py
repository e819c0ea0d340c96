"""The LeaderWorkerSet operator, with its webhooks."""

from packaging.version import Version

from rackproof.lab.operators import ConfiguredOperator

MIN_KUBERNETES_VERSION = "1.30"
"""For LeaderWorkerSet 1.0. Earlier releases reject its DisaggregatedSet CRD, for the cost of a validation rule."""


class LeaderWorkerSet(ConfiguredOperator):
    name = "lws"
    releases = ("0.9.0", "1.0.0")
    go_module, main_package = "sigs.k8s.io/lws", "cmd"
    crd_patterns = ("config/crd/bases/*.yaml",)
    crd_name_patterns = ("*.leaderworkerset.x-k8s.io", "*.disaggregatedset.x-k8s.io")
    install_url = "https://github.com/kubernetes-sigs/lws/releases/download/v{}/manifests.yaml"
    indicator_resource = "leaderworkersets.leaderworkerset.x-k8s.io"
    indicator_api_version = "v1"
    image_templates = ("registry.k8s.io/lws/lws:v{}",)
    webhook_patterns = ("config/webhook/manifests.yaml",)
    kueue_frameworks = ("leaderworkerset.x-k8s.io/leaderworkerset",)
    configuration_group = "config.lws.x-k8s.io"
    pod_label = "leaderworkerset.sigs.k8s.io/name"

    def get_unsupported_reason(self, versions: dict[str, str]) -> str | None:
        if Version(versions[self.name]).major < 1 or Version(versions["kubernetes"]) >= Version(MIN_KUBERNETES_VERSION):
            return None
        return (
            f"LeaderWorkerSet {versions[self.name]} needs Kubernetes {MIN_KUBERNETES_VERSION} or later, "
            f"and this is {versions['kubernetes']}. Use -D lws=0.9."
        )
