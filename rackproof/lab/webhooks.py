"""Register a component's upstream webhook manifests against its loopback port."""

import base64
import socket
import ssl
from contextlib import ExitStack, closing
from http.client import HTTPSConnection

import trustme

from rackproof.kube.resources import CRD, Object, Resource
from rackproof.lab.directory import LabDirectory
from rackproof.lab.environment import LOOPBACK, LabEnvironment
from rackproof.lab.network_namespace import forward_connections

NON_SYSTEM_NAMESPACE_SELECTOR = {
    "matchExpressions": [
        {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["kube-system", "kueue-system"]}
    ]
}
_LAB_EXIT_STACK = ExitStack()


def build_webhook_conversion(client_config: Object) -> Object:
    return {"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client_config}}


class WebhookServer:
    def __init__(self, lab: LabEnvironment, authority: trustme.CA | None = None) -> None:
        self._lab, self.port = lab, lab.reserve_port()
        self._ca_pem = (authority or lab.authority).cert_pem.bytes()
        self._ca_bundle = base64.b64encode(self._ca_pem).decode()
        self._paths: list[str] = []

    def register_webhooks(self, prefix: str, manifests: list[Object], pod_label: str | None = None) -> None:
        """Create `<prefix>-mutating-webhook-configuration` and its validating counterpart from `manifests`.

        Pod webhooks receive only pods that have `pod_label`, as in the component's upstream installation.
        """
        pod_selector = {"objectSelector": {"matchExpressions": [{"key": pod_label, "operator": "Exists"}]}}
        for manifest in manifests:
            kind = manifest["kind"]
            webhook_type = kind.removesuffix("WebhookConfiguration").lower()
            hooks = [
                {
                    "namespaceSelector": NON_SYSTEM_NAMESPACE_SELECTOR,
                    **(pod_selector if pod_label and hook["rules"][0]["resources"] == ["pods"] else {}),
                    **hook,
                    "clientConfig": self._build_client_config(hook["clientConfig"]["service"]["path"]),
                    # The maximum, so that a loaded host delays requests instead of failing them.
                    "timeoutSeconds": 30,
                }
                for hook in manifest["webhooks"]
            ]
            self._paths += [hook["clientConfig"]["service"]["path"] for hook in manifest["webhooks"]]
            self._lab.api.create(
                Resource(manifest["apiVersion"], kind, f"{kind.lower()}s", namespaced=False),
                {"metadata": {"name": f"{prefix}-{webhook_type}-webhook-configuration"}, "webhooks": hooks},
            )

    def register_conversion(self, crd_name: str) -> None:
        self._lab.api.patch(
            CRD, crd_name, {"spec": {"conversion": build_webhook_conversion(self._build_client_config("/convert"))}}
        )

    def forward_to_isolated_process(self, binary: str) -> None:
        """Forward connections on `self.port` to `binary`, which `start_isolated_process` has started."""
        address = _LAB_EXIT_STACK.enter_context(
            LabDirectory(self._lab.directory).open_socket_address(f"{binary}.socket")
        )
        forward_connections(socket.create_server((LOOPBACK, self.port)), socket.AF_UNIX, address)

    def wait_until_served(self, binary: str) -> None:
        """Wait until `binary` serves every registered path.

        A server opens its port with its first webhook, and returns 404 for those that it has not added yet.
        """
        tls_context = ssl.create_default_context(cadata=self._ca_pem.decode())

        def is_serving_all_paths() -> bool:
            with closing(HTTPSConnection(LOOPBACK, self.port, timeout=30, context=tls_context)) as connection:
                for path in reversed(self._paths):
                    connection.request("GET", path)
                    response = connection.getresponse()
                    response.read()
                    if response.status == 404:
                        return False
            return True

        self._lab.wait_until_ready(binary, is_serving_all_paths)

    def _build_client_config(self, path: str) -> Object:
        return {"url": f"https://{LOOPBACK}:{self.port}{path}", "caBundle": self._ca_bundle}
