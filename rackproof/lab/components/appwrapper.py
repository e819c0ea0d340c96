"""The AppWrapper operator. Its webhook server binds a fixed port on every interface."""

import json
from typing import TYPE_CHECKING

from rackproof.kube.resources import CONFIG_MAP
from rackproof.lab.operators import FIXED_WEBHOOK_PORT, Operator

if TYPE_CHECKING:
    from rackproof.lab.environment import LabEnvironment


class AppWrapper(Operator):
    name = "appwrapper"
    releases = ("1.2.3",)
    go_module, main_package = "github.com/project-codeflare/appwrapper", "cmd"
    crd_patterns = ("config/crd/bases/*.yaml",)
    crd_name_patterns = ("appwrappers.workload.codeflare.dev",)
    install_url = "https://github.com/project-codeflare/appwrapper/releases/download/v{}/install.yaml"
    indicator_resource = "appwrappers.workload.codeflare.dev"
    indicator_api_version = "v1beta2"
    image_templates = ("quay.io/ibm/appwrapper:v{}",)
    webhook_patterns = ("config/webhook/manifests.yaml",)
    kueue_frameworks = ("workload.codeflare.dev/appwrapper",)
    binds_all_interfaces = True

    def start(self, lab: LabEnvironment) -> None:
        from rackproof.lab.kueue_certificates import create_webhook_certificates
        from rackproof.lab.webhooks import WebhookServer

        namespace = f"{self.name}-system"
        authority, certificate_directory = create_webhook_certificates(lab, namespace, self.name)
        server = WebhookServer(lab, authority)
        server.register_webhooks(self.name, lab.load_webhook_configurations(self))
        configuration = {
            "certManagement": {"certificateDir": str(certificate_directory)},
            "controllerManager": {"metrics": {"bindAddress": "0"}, "health": {"bindAddress": "0"}},
        }
        config_map = {"metadata": {"name": self.name}, "data": {"config.yaml": json.dumps(configuration)}}
        lab.api.create(CONFIG_MAP, config_map, namespace)
        lab.start_isolated_process(
            self,
            self.name,
            f"--config={self.name}",
            "--zap-log-level=info",
            environment={"NAMESPACE": namespace, "TMPDIR": str(lab.directory / self.name)},
            served_port=FIXED_WEBHOOK_PORT,
        )
        server.forward_to_isolated_process(self.name)
        server.wait_until_served(self.name)
