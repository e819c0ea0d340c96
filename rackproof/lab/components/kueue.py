"""Kueue, with its webhooks."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.version import Version

from rackproof.kube.resources import CONFIG_MAP, Object
from rackproof.lab.component import Component
from rackproof.lab.components.training_operator import TrainingOperator
from rackproof.lab.spec import LabSpec
from rackproof.programs.base import Program
from rackproof.programs.golang import GoProgram
from rackproof.requirements import deep_merge

if TYPE_CHECKING:
    from rackproof.lab.environment import LabEnvironment

KUEUE_NAMESPACE = "kueue-system"
CONFIG_MAP_NAME, CONFIGURATION_FILE_NAME = "kueue-manager-config", "kueue/configuration.json"
WEBHOOK_MANIFEST_PATH = "config/components/webhook/manifests.yaml"
CONVERTED_PLURALS = ("workloads", "clusterqueues", "localqueues", "cohorts", "multikueueclusters")
MIN_KUBERNETES_VERSION = "1.29"
BUILT_IN_FRAMEWORKS = ("batch/job", "pod", "statefulset", "deployment")
OPT_IN_FRAMEWORKS = TrainingOperator.kueue_frameworks
"""The configuration in Kueue's release manifests leaves these out from 0.19."""
PODS_READY_GATE_RELEASES = [(0, minor) for minor in range(19, 23)]
"""The releases that have the feature gate DisableWaitForPodsReady."""


class Kueue(Component):
    """The Kueue controller manager. Its settings are a subset of Kueue's `Configuration`."""

    name = "kueue"
    releases = ("0.17.8", "0.18.11", "0.19.2", "0.20.11", "0.21.2")
    crd_patterns = ("config/components/crd/bases/*.yaml",)
    crd_name_patterns = ("*.kueue.x-k8s.io",)
    install_url = "https://github.com/kubernetes-sigs/kueue/releases/download/v{}/manifests.yaml"
    indicator_resource = "clusterqueues.kueue.x-k8s.io"
    image_templates = ("registry.k8s.io/kueue/kueue:v{}",)
    webhook_patterns = (WEBHOOK_MANIFEST_PATH,)
    has_unused_api_versions = True

    def get_program(self, version: str) -> Program:
        return GoProgram(
            name=self.name,
            version=version,
            module="sigs.k8s.io/kueue",
            binaries={"kueue": "cmd/kueue"},
            files=(*self.crd_patterns, WEBHOOK_MANIFEST_PATH),
            linker_variables={"sigs.k8s.io/kueue/pkg/version.GitVersion": f"v{version}"},
            install_seconds=240,
        )

    def get_unsupported_reason(self, versions: dict[str, str]) -> str | None:
        if Version(versions["kubernetes"]) < Version(MIN_KUBERNETES_VERSION):
            return (
                f"Kueue {versions[self.name]} needs Kubernetes {MIN_KUBERNETES_VERSION} or later, "
                f"and this is {versions['kubernetes']}."
            )
        return None

    def warm_up(self) -> None:
        from rackproof.lab.kueue_certificates import get_certificate_authority

        get_certificate_authority(self.name)

    def start(self, lab: LabEnvironment) -> None:
        from rackproof.lab.kueue_certificates import create_webhook_certificates
        from rackproof.lab.webhooks import WebhookServer

        authority, certificate_directory = create_webhook_certificates(lab, KUEUE_NAMESPACE)
        webhook_server = WebhookServer(lab, authority)
        webhook_server.register_webhooks("kueue", lab.load_webhook_configurations(self))
        for plural in CONVERTED_PLURALS if lab.spec.old_apis else ():
            webhook_server.register_conversion(f"{plural}.kueue.x-k8s.io")
        webhook = {"host": "127.0.0.1", "port": webhook_server.port, "certDir": str(certificate_directory)}
        lab.api.create(CONFIG_MAP, {"metadata": {"name": CONFIG_MAP_NAME}}, KUEUE_NAMESPACE)
        configuration_file = self._write_configuration(lab, webhook)
        lab.start_process(self, "kueue", f"--config={configuration_file}", f"--kubeconfig={lab.direct_kubeconfig}")
        webhook_server.wait_until_served("kueue")

    def apply_settings(self, lab: LabEnvironment) -> None:
        webhook = json.loads((lab.directory / CONFIGURATION_FILE_NAME).read_text())["webhook"]
        self._write_configuration(lab, webhook)

    def resolve_settings(self, spec: LabSpec) -> Object | None:
        """Validate the Configuration for `spec` with the installed binary, and return it with its defaults."""
        from rackproof.lab.kueue_validation import resolve_configuration

        version, custom_file = spec.versions[self.name], spec.custom_files.get(self.name, {}).get(self.name)
        binary = Path(custom_file["path"]) if custom_file else self.get_program(version).install_directory / "bin/kueue"
        return resolve_configuration(binary, version, self._build_configuration(spec, []))

    def _write_configuration(self, lab: LabEnvironment, webhook: Object) -> Path:
        frameworks = [name for component in lab.components for name in component.kueue_frameworks]
        configuration = self._build_configuration(lab.spec, frameworks) | {"webhook": webhook}
        # A standard Kueue installation stores its configuration here, and `rackproof snapshot` reads it.
        data = {"controller_manager_config.yaml": json.dumps(configuration)}
        lab.api.patch(CONFIG_MAP, CONFIG_MAP_NAME, {"data": data}, KUEUE_NAMESPACE)
        return lab.write_file(CONFIGURATION_FILE_NAME, configuration)

    def _build_configuration(self, spec: LabSpec, frameworks: list[str]) -> Object:
        release, settings = Version(spec.versions[self.name]).release[:2], spec.settings.get(self.name, {})
        if release >= (0, 19) and spec.uses_release_defaults:
            frameworks = [name for name in frameworks if name not in OPT_IN_FRAMEWORKS]
        kinds = ("Job.batch", "Pod", *(f"{kind}.kueue.x-k8s.io" for kind in ("Workload", "ClusterQueue", "LocalQueue")))
        defaults: Object = {
            "integrations": {"frameworks": [*BUILT_IN_FRAMEWORKS, *frameworks]},
            "controller": {"groupKindConcurrency": dict.fromkeys(kinds, 5)},
        }
        if (
            release in PODS_READY_GATE_RELEASES
            and not spec.uses_release_defaults
            and "waitForPodsReady" not in settings
        ):
            # Its 30-minute timeout is never reached here, and its status updates make a slow Kueue evict a workload
            # that has just received a replacement node (docs/lab.md).
            defaults["featureGates"] = {"DisableWaitForPodsReady": True}
        enforced_settings = {
            "apiVersion": "config.kueue.x-k8s.io/v1beta2",
            "kind": "Configuration",
            "namespace": KUEUE_NAMESPACE,
            "health": {"healthProbeBindAddress": "0"},
            "metrics": {"bindAddress": "0"},
            "leaderElection": {"leaderElect": False},
            "clientConnection": {"qps": 2000, "burst": 4000},
            "featureGates": {"VisibilityOnDemand": False},
        }
        configuration = deep_merge(deep_merge(defaults, settings), enforced_settings)
        if selector := configuration.get("managedJobsNamespaceSelector"):
            # Kueue rejects a selector that matches its own namespace, which may have another name in the source
            # cluster.
            namespace_exclusion = {
                "key": "kubernetes.io/metadata.name",
                "operator": "NotIn",
                "values": [KUEUE_NAMESPACE],
            }
            expressions = [*(selector.get("matchExpressions") or ()), namespace_exclusion]
            configuration["managedJobsNamespaceSelector"] = {**selector, "matchExpressions": expressions}
        return configuration
