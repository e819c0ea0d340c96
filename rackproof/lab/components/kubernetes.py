"""The API server, the controller manager and the scheduler."""

from typing import TYPE_CHECKING, cast

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from rackproof.lab.component import Component
from rackproof.lab.components.etcd import CLIENT_SOCKET
from rackproof.programs.base import Program
from rackproof.programs.conda import CondaProgram
from rackproof.programs.golang import GoProgram
from rackproof.requirements import DeviceFeature, KubernetesSettings

if TYPE_CHECKING:
    from rackproof.lab.environment import LabEnvironment

BINARIES = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
CONDA_FORGE_RELEASES = (
    *("1.24.3", "1.25.3", "1.29.4", "1.30.3", "1.31.4"),
    *("1.32.2", "1.32.3", "1.33.2", "1.33.4", "1.34.0", "1.34.3"),
)
"""Releases that are installed prebuilt. Every other release is built from its Go module."""
SOURCE_RELEASES = ("1.26.15", "1.27.16", "1.28.15", "1.35.12", "1.36.3", "1.37.4")
# The package that holds the reported version differs between releases.
VERSION_PACKAGES = ("k8s.io/component-base/version", "k8s.io/client-go/pkg/version")
CONTROLLERS = (
    "daemonset",
    "deployment",
    "disruption",
    "garbagecollector",
    "job",
    "namespace",
    "nodelifecycle",
    "podgc",
    "replicaset",
    "statefulset",
)
# Before 1.29, the node lifecycle controller performed taint-based eviction.
TAINT_EVICTION_CONTROLLER, TAINT_EVICTION_MIN_VERSION = "taint-eviction-controller", Version("1.29")
RESIZE_GATE, RESIZE_GATE_DISABLED_VERSIONS = "InPlacePodVerticalScaling=true", SpecifierSet(">=1.27,<1.33")
DEVICE_CONTROLLERS = {
    DeviceFeature.CLAIMS: "resourceclaim-controller",
    DeviceFeature.TAINTS: "device-taint-eviction-controller",
}
DEVICE_GATES = {
    DeviceFeature.PARTITIONS: "DRAPartitionableDevices=true",
    DeviceFeature.TAINTS: "DRADeviceTaints=true",
    DeviceFeature.EXTENDED_RESOURCES: "DRAExtendedResource=true",
    DeviceFeature.SHARED_CAPACITY: "DRAConsumableCapacity=true",
}
DEVICE_GATES_DISABLED_VERSIONS = SpecifierSet("<1.36.0.dev0")


class Kubernetes(Component):
    name = "kubernetes"
    releases = tuple(sorted([*CONDA_FORGE_RELEASES, *SOURCE_RELEASES], key=Version))
    binaries = BINARIES
    image_templates = tuple(f"registry.k8s.io/{binary}:v{{}}" for binary in BINARIES)

    def get_program(self, version: str) -> Program:
        if version in CONDA_FORGE_RELEASES:
            return CondaProgram(name=self.name, version=version, package="kubernetes-server", binaries=BINARIES)
        major, minor, patch = version.split(".", 2)
        version_variables = {"gitVersion": f"v{version}", "gitMajor": major, "gitMinor": minor}
        return GoProgram(
            name=self.name,
            version=version,
            module="k8s.io/kubernetes",
            binaries={binary: f"cmd/{binary}" for binary in BINARIES},
            linker_variables={
                f"{package}.{name}": value for package in VERSION_PACKAGES for name, value in version_variables.items()
            },
            copies_replace_directives=True,
            sibling_version=f"v0.{minor}.{patch}",
            uses_inlining=True,
            install_seconds=540,
            required_disk_gigabytes=8,
        )

    def start_api_server(self, lab: LabEnvironment) -> None:
        certificate_directory = lab.write_serving_certificate("kube-apiserver")
        flags = {
            "etcd-servers": f"unix://{CLIENT_SOCKET}",
            "etcd-compaction-interval": "1m",
            "event-ttl": "5m",
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": lab.api_port,
            "tls-cert-file": certificate_directory / "tls.crt",
            "tls-private-key-file": certificate_directory / "tls.key",
            "anonymous-auth": "false",
            "token-auth-file": lab.write_file("tokens.csv", f"{lab.token},admin,admin,system:masters\n"),
            "service-account-issuer": "https://kubernetes.default.svc",
            "service-account-key-file": certificate_directory / "tls.key",
            "service-account-signing-key-file": certificate_directory / "tls.key",
            "service-cluster-ip-range": "10.96.0.0/16",
            "endpoint-reconciler-type": "none",
            "enable-priority-and-fairness": "false",
            "max-requests-inflight": 0,
            "max-mutating-requests-inflight": 0,
            "delete-collection-workers": 4,
            "allow-privileged": "true",
            "profiling": "false",
            # Emulated pods use no service account, and emulated nodes are Ready on creation.
            "disable-admission-plugins": "ServiceAccount,TaintNodesByCondition",
            **self._build_device_api_flags(lab),
            **self._get_settings(lab).get("api_server_flags", {}),
        }
        lab.start_process(
            self,
            "kube-apiserver",
            *self._build_feature_gate_flags(lab),
            *(f"--{flag}={value}" for flag, value in flags.items()),
        )
        api = lab.api  # Imports the client while the server starts.
        lab.wait_until_ready("kube-apiserver", lambda: api.request("GET", "/readyz"))

    def start(self, lab: LabEnvironment) -> None:
        common_flags = (
            f"--kubeconfig={lab.direct_kubeconfig}",
            "--secure-port=0",
            "--leader-elect=false",
            "--kube-api-qps=2000",
            "--kube-api-burst=4000",
            *self._build_feature_gate_flags(lab),
        )
        controllers = [*CONTROLLERS, *self._select_by_device_feature(lab, DEVICE_CONTROLLERS)]
        if Version(lab.get_version(self)) >= TAINT_EVICTION_MIN_VERSION:
            controllers.append(TAINT_EVICTION_CONTROLLER)
        lab.start_process(self, "kube-scheduler", *common_flags, *self._build_scheduler_flags(lab))
        lab.start_process(
            self,
            "kube-controller-manager",
            *common_flags,
            f"--controllers={','.join([*controllers, *self._get_settings(lab).get('controllers', ())])}",
            # Emulated nodes send no heartbeats. Only a scenario makes one NotReady, never load on the host.
            "--node-monitor-grace-period=87600h",
            "--node-startup-grace-period=87600h",
        )

    def _get_settings(self, lab: LabEnvironment) -> KubernetesSettings:
        return cast(KubernetesSettings, lab.get_settings(self))

    def _build_feature_gate_flags(self, lab: LabEnvironment) -> list[str]:
        """Build the feature gate flags. A later `--feature-gates` flag is merged with them."""
        gates = [RESIZE_GATE] if lab.get_version(self) in RESIZE_GATE_DISABLED_VERSIONS else []
        if lab.get_version(self) in DEVICE_GATES_DISABLED_VERSIONS:
            gates += self._select_by_device_feature(lab, DEVICE_GATES)
        return [f"--feature-gates={gate}" for gate in (*gates, *self._get_settings(lab).get("feature_gates", ()))]

    def _build_scheduler_flags(self, lab: LabEnvironment) -> list[str]:
        """With `--config`, kube-scheduler ignores the flags of its client connection."""
        if not (settings := self._get_settings(lab).get("scheduler_configuration")):
            return []
        configuration = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(lab.direct_kubeconfig), "qps": 2000, "burst": 4000},
        }
        return [f"--config={lab.write_file('kube-scheduler.json', configuration | settings)}"]

    def _build_device_api_flags(self, lab: LabEnvironment) -> dict[str, str]:
        """With device taints, kube-scheduler 1.34 starts only once it can list DeviceTaintRules, an alpha API."""
        has_taints = DeviceFeature.TAINTS in self._get_settings(lab).get("device_features", ())
        is_required = has_taints and Version(lab.get_version(self)).release[:2] == (1, 34)
        return {"runtime-config": "resource.k8s.io/v1alpha3=true"} if is_required else {}

    def _select_by_device_feature(self, lab: LabEnvironment, values: dict[DeviceFeature, str]) -> list[str]:
        return [values[feature] for feature in self._get_settings(lab).get("device_features", ()) if feature in values]
