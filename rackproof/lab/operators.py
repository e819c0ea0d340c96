"""Base classes for the operators that implement job kinds."""

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from rackproof.kube.resources import Object
from rackproof.lab.component import Component
from rackproof.lab.network_namespace import check_namespace_support
from rackproof.programs.base import Program
from rackproof.programs.golang import GoProgram
from rackproof.requirements import deep_merge

if TYPE_CHECKING:
    from rackproof.lab.environment import LabEnvironment

FIXED_WEBHOOK_PORT = 9443


class Operator(Component):
    """An operator that is one Go binary with the component's name."""

    go_module: ClassVar[str]
    """The module path without a major version suffix."""
    main_package: ClassVar[str]
    binds_all_interfaces: ClassVar[bool] = False

    def get_program(self, version: str) -> Program:
        major_version = int(version.partition(".")[0])
        return GoProgram(
            name=self.name,
            version=version,
            module=f"{self.go_module}/v{major_version}" if major_version > 1 else self.go_module,
            binaries={self.name: self.main_package},
            files=(*self.crd_patterns, *self.webhook_patterns),
            shares_libraries=True,
            install_seconds=150,
        )

    def get_unsupported_reason(self, versions: dict[str, str]) -> str | None:
        return check_namespace_support(self.name) if self.binds_all_interfaces else None


class ConfiguredOperator(Operator):
    """An operator that reads the configuration file format shared by JobSet, LeaderWorkerSet and Trainer."""

    configuration_group: ClassVar[str]
    pod_label: ClassVar[str | None] = None
    """Label key that selects the pods for its webhooks."""

    def build_certificate_settings(self, certificate_directory: Path) -> Object:
        """Return settings that disable its certificate manager and use the certificate in `certificate_directory`."""
        return {"internalCertManagement": {"enable": False}, "webhook": {"certDir": str(certificate_directory)}}

    def start(self, lab: LabEnvironment) -> None:
        from rackproof.lab.kueue_certificates import SERVING_CERTIFICATE_PATH
        from rackproof.lab.webhooks import WebhookServer

        server = WebhookServer(lab)
        server.register_webhooks(self.name, lab.load_webhook_configurations(self), self.pod_label)
        common_settings = {
            "apiVersion": f"{self.configuration_group}/v1alpha1",
            "kind": "Configuration",
            "webhook": {"host": "127.0.0.1", "port": server.port},
            "health": {"healthProbeBindAddress": "0"},
            "metrics": {"bindAddress": "0"},
            "leaderElection": {"leaderElect": False},
            "clientConnection": {"qps": 2000, "burst": 4000},
        }
        certificate_overrides = self.build_certificate_settings(
            lab.write_serving_certificate(f"{self.name}/{SERVING_CERTIFICATE_PATH}")
        )
        configuration_file = lab.write_file(
            f"{self.name}/configuration.json", deep_merge(common_settings, certificate_overrides)
        )
        lab.start_process(
            self,
            self.name,
            f"--config={configuration_file}",
            "--zap-log-level=info",
            environment={"TMPDIR": str(configuration_file.parent)},
        )
        server.wait_until_served(self.name)
