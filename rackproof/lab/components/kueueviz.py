"""KueueViz, Kueue's dashboard. Its backend has no authentication and binds every interface, so it is isolated."""

from pathlib import Path
from typing import TYPE_CHECKING

from rackproof.kube.resources import SECRET
from rackproof.lab.component import Component
from rackproof.lab.network_namespace import check_namespace_support
from rackproof.lab.spec import FRONTEND
from rackproof.programs.kueueviz import ADDRESS_SECRET, UNSET_VERSION, USAGE_HINT, MissingKueueViz

if TYPE_CHECKING:
    from rackproof.lab.environment import LabEnvironment

PORT = 8080
BACKEND_PATHS = ("/ws/", "/api/", "/auth/", "/healthz")
# The frontend reads the backend URL from this script. `AuthProxy` serves both.
SETTINGS_SCRIPT = "window.env = {REACT_APP_WEBSOCKET_URL: `ws://${location.host}`};"
SERVICE_ACCOUNT_TOKEN_FILE = Path("/var/run/secrets/kubernetes.io/serviceaccount/token")


class KueueViz(Component):
    name = "kueueviz"
    releases = ()
    requires = ("kueue",)
    source_keys = ("backend", "backend_image", FRONTEND, "frontend_image")
    install_url = "https://github.com/kubernetes-sigs/kueue/releases/download/v{}/kueueviz.yaml"
    image_templates = tuple(f"registry.k8s.io/kueue/kueueviz-{part}:v{{}}" for part in ("backend", FRONTEND))

    def get_program(self, version: str) -> MissingKueueViz:
        return MissingKueueViz(name=self.name, version=version)

    def resolve_version(self, requested_version: str) -> str:
        return requested_version

    def get_unsupported_reason(self, versions: dict[str, str]) -> str | None:
        if versions[self.name] == UNSET_VERSION:
            return (
                f"KueueViz is in no package registry. Give its builds, with {USAGE_HINT}, "
                "its images, with RACKPROOF_PROGRAM_SOURCE=images, or one that is already served, "
                "with -D kueueviz_url=URL."
            )
        if SERVICE_ACCOUNT_TOKEN_FILE.exists():
            return "In a pod that has a service account's token, KueueViz's backend would ignore the lab."
        return check_namespace_support("KueueViz's backend")

    def start(self, lab: LabEnvironment) -> None:
        from rackproof.lab.auth_proxy import AuthProxy, WebApp
        from rackproof.lab.directory import LabDirectory

        app = WebApp(
            Path(lab.get_custom_files(self)[FRONTEND]["path"]).parent,
            {"/env.js": SETTINGS_SCRIPT},
            BACKEND_PATHS,
            LabDirectory(lab.directory),
            f"{self.name}.socket",
        )
        proxy = AuthProxy(app, lab.client_tracker.track_client)
        environment = {
            "GIN_MODE": "release",
            "KUEUEVIZ_PORT": str(PORT),
            "KUEUEVIZ_ALLOWED_ORIGINS": proxy.url.partition("/?")[0],
        }
        lab.start_isolated_process(self, self.name, environment=environment, served_port=PORT)
        lab.wait_until_ready(self.name, lambda: lab.fetch_http_status(self.name, "/healthz"))
        name, namespace = ADDRESS_SECRET
        secret = {"metadata": {"name": name}, "stringData": {"address": proxy.url}}
        lab.wait_until(self.name, lambda: lab.api.create(SECRET, secret, namespace))
