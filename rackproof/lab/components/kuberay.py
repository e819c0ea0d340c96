"""The KubeRay operator. It has no webhooks by default, and opens no port."""

from typing import TYPE_CHECKING

from rackproof.lab.operators import Operator

if TYPE_CHECKING:
    from rackproof.lab.environment import LabEnvironment


class KubeRay(Operator):
    name = "kuberay"
    releases = ("1.6.2", "1.8.0")
    go_module, main_package = "github.com/ray-project/kuberay/ray-operator", "."
    crd_patterns = ("config/crd/bases/*.yaml",)
    crd_name_patterns = ("*.ray.io",)
    install_url = "https://github.com/ray-project/kuberay.git/ray-operator/config/default?ref=v{}"
    indicator_resource = "rayclusters.ray.io"
    indicator_api_version = "v1"
    image_templates = ("quay.io/kuberay/operator:v{}",)
    has_unused_api_versions = True
    kueue_frameworks = ("ray.io/raycluster", "ray.io/rayjob", "ray.io/rayservice")

    def start(self, lab: LabEnvironment) -> None:
        lab.start_process(
            self,
            self.name,
            "--enable-leader-election=false",
            "--metrics-addr=0",
            "--health-probe-bind-address=0",
            "--reconcile-concurrency=5",
            "--qps=2000",
            "--burst=4000",
        )
