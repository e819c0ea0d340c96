"""Run a real kubelet, containerd and runc as a lab's only node. Requires root, and Debian's apt for the runtime.

All processes, including the lab and behave, run in new namespaces: loopback is the only network, one directory is the
only writable path, and sysctls are read-only. Their cgroups are nested in a temporary cgroup, which is created under
the caller's and removed afterwards.
"""

import hashlib
import io
import json
import os
import secrets
import subprocess
import sys
import tarfile
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import RUN_TIMEOUT_SECONDS, run_command, run_rackproof, write_file

from rackproof.kube.api import Api
from rackproof.kube.journal import Journal
from rackproof.kube.objects import is_condition_true
from rackproof.kube.resources import NODE
from rackproof.lab.control import SupervisorClient
from rackproof.lab.directory import LabDirectory
from rackproof.programs.base import Program, get_cache_directory, run_tool
from rackproof.programs.conda import CondaProgram
from rackproof.programs.install import install_programs

IMAGE = "rackproof.test/busybox:1"
CGROUP_ROOT = Path("/sys/fs/cgroup")
KUBELET_SYSCTLS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1000000,
    "kernel/keys/root_maxbytes": 25000000,
}
"""The kubelet would set these sysctls host-wide, so files with the expected values are bind-mounted over them."""

# No pod uses the network, so this CNI plugin only returns a fixed address.
STUB_CNI_PLUGIN = """#!/bin/sh
cat > /dev/null
[ "$CNI_COMMAND" = ADD ] || exit 0
echo '{"cniVersion": "0.3.1", "interfaces": [{"name": "'$CNI_IFNAME'"}],
  "ips": [{"version": "4", "address": "192.0.2.2/24", "interface": 0}]}'
"""
DISABLED_SNAPSHOTTERS = ("aufs", "btrfs", "devmapper", "overlayfs", "zfs")
CONTAINERD_CONFIG = f"""
version = 2
disabled_plugins = {json.dumps([f"io.containerd.snapshotter.v1.{name}" for name in DISABLED_SNAPSHOTTERS])}
[plugins."io.containerd.internal.v1.opt"]
path = "/run/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{IMAGE}"
restrict_oom_score_adj = true
disable_apparmor = true
containerd.snapshotter = "native"
cni.bin_dir = "/run/cni/bin"
cni.conf_dir = "/run/cni/conf"
"""


@dataclass(frozen=True, kw_only=True)
class DebianRuntime(Program):
    """Debian packages extracted into the cache, without installing them or changing apt's system package lists."""

    def build(self, output_directory, scratch_directory):
        (scratch_directory / "lists/partial").mkdir(parents=True)
        apt_options = [
            "-o",
            f"Dir::State::Lists={scratch_directory / 'lists'}",
            "-o",
            f"Dir::Cache={scratch_directory / 'apt'}",
        ]
        run_tool(["apt-get", "update", *apt_options], scratch_directory, {})
        run_tool(["apt-get", "download", "containerd", "runc", "busybox-static", *apt_options], scratch_directory, {})
        for package in scratch_directory.glob("*.deb"):
            run_tool(["dpkg-deb", "--extract", package, output_directory], scratch_directory, {})


def run_behave_on_real_node(directory, kubernetes, *arguments):
    """Run behave in `directory` with the profile `existing`, and return its output."""
    programs = [
        CondaProgram(name="kubelet", version=kubernetes, package="kubernetes-server", binaries=("kubelet",)),
        DebianRuntime(name="container-runtime", version="debian"),
    ]
    assert not any(install_programs(programs).values())
    assert run_rackproof("install", f"-Dkubernetes={kubernetes}").returncode == 0
    search_path = [
        program.install_directory / subdirectory
        for program in programs
        for subdirectory in ("bin", "usr/bin", "usr/sbin")
    ]
    environment = {
        "PATH": ":".join(map(str, [*search_path, "/usr/bin", "/usr/sbin", "/bin", "/sbin"])),
        "PYTHONPATH": os.environ.get("PYTHONPATH", ""),
        "PYTHONDONTWRITEBYTECODE": "1",
        "HOME": str(directory),
        "TMPDIR": str(directory),
        "RACKPROOF_CACHE": str(directory / "cache"),
        "RACKPROOF_LABS": str(directory / "labs"),
    }
    (directory / "cache").mkdir()
    (directory / "cache/programs").symlink_to(get_cache_directory() / "programs")
    unshare_flags = ["--net", "--mount", "--pid", "--uts", "--ipc", "--cgroup", "--mount-proc", "--kill-child"]
    with _create_cgroups() as cgroups:
        join_cgroups_script = "".join(f"echo $$ > {cgroup}/cgroup.procs && " for cgroup in cgroups)
        completed = subprocess.run(
            [
                "sh",
                "-c",
                f'{join_cgroups_script}exec "$@"',
                "sh",
                "unshare",
                *unshare_flags,
                sys.executable,
                __file__,
                kubernetes,
                *arguments,
            ],
            cwd=directory,
            env=environment,
            capture_output=True,
            text=True,
            timeout=RUN_TIMEOUT_SECONDS,
        )
    return completed.stdout + completed.stderr


def _list_cgroup_hierarchies():
    """Yield the mount point, controllers (empty in v2) and this process's cgroup for each cgroup hierarchy."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, cgroup = line.split(":", 2)
        for _, mount_point, filesystem_type, options, *_ in mounts:
            is_v1_match = filesystem_type == "cgroup" and set(controllers.split(",")) <= set(options.split(","))
            if mount_point.startswith(str(CGROUP_ROOT)) and (
                is_v1_match or (filesystem_type == "cgroup2" and not controllers)
            ):
                yield Path(mount_point), controllers, cgroup.lstrip("/")


def has_cgroups_v1():
    """Check for cgroups v1. In v2, a cgroup with processes cannot delegate its controllers to a child."""
    return any(controllers == "memory" for _, controllers, _ in _list_cgroup_hierarchies())


@contextmanager
def _create_cgroups():
    name, created_cgroups = f"rackproof-{secrets.token_hex(4)}", []
    try:
        for mount_point, controllers, group in _list_cgroup_hierarchies():
            (cgroup := mount_point / group / name).mkdir()
            created_cgroups.append(cgroup)
            for setting in ("cpuset.cpus", "cpuset.mems") if controllers == "cpuset" else ():
                (cgroup / setting).write_text((cgroup.parent / setting).read_text())
        yield created_cgroups
    finally:
        for cgroup in created_cgroups:
            for group, _, _ in os.walk(cgroup, topdown=False):
                # After a timeout, processes may still be exiting. Poll, since a cgroup cannot be watched.
                while Path(group, "cgroup.procs").read_text():
                    time.sleep(0.1)
                Path(group).rmdir()


def _mount(*arguments):
    subprocess.run(["mount", "--no-mtab", *map(str, arguments)], check=True)


def _isolate_namespace(directory):
    assert os.getpid() == 1, "This must run only in namespaces of its own."
    hierarchies = list(_list_cgroup_hierarchies())
    _mount("--bind", directory, directory)
    os.chdir(directory)
    for mount_point in dict.fromkeys(line.split()[1] for line in Path("/proc/mounts").read_text().splitlines()):
        if mount_point != str(directory) and not mount_point.startswith(("/proc", "/dev")):
            _mount("-o", "remount,bind,ro", mount_point)
    for tmpfs_path in ("/run", "/var/lib", "/var/log", CGROUP_ROOT):
        _mount("-t", "tmpfs", "tmpfs", tmpfs_path)
    for path, controllers, _ in hierarchies:
        if controllers:
            path.mkdir(exist_ok=True)
            _mount("-t", "cgroup", "-o", controllers.replace("name=", "none,name="), "cgroup", path)
    _mount("-o", "bind,ro", "/proc/sys", "/proc/sys")
    for sysctl, value in KUBELET_SYSCTLS.items():
        if (sysctl_path := Path("/proc/sys", sysctl)).exists():
            _mount("--bind", write_file(Path("/run/sysctl-overrides", sysctl), f"{value}\n"), sysctl_path)
    # Propagate mounts between the kubelet and its pods. None reaches the host: `unshare` made them all private.
    _mount("--make-rshared", "/")
    subprocess.run(["busybox", "ip", "link", "set", "lo", "up"], check=True)


def _build_tar(entries):
    """Build a tar archive. Each value of `entries` is a file's content (bytes) or a symlink target (str)."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in entries.items():
            entry = tarfile.TarInfo(name)
            entry.mode = 0o755
            if isinstance(content, str):
                entry.type, entry.linkname = tarfile.SYMTYPE, content
                archive.addfile(entry)
            else:
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def _build_image():
    busybox = next(path for directory in os.get_exec_path() if (path := Path(directory, "busybox")).exists())
    layer = _build_tar({"bin/busybox": busybox.read_bytes(), "bin/sh": "busybox", "bin/sleep": "busybox"})
    config = {
        "os": "linux",
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine],
        "config": {"Cmd": ["sleep", "86400"], "Env": ["PATH=/bin"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [IMAGE], "Layers": ["layer/layer.tar"]}]
    files = {"config.json": json.dumps(config).encode(), "manifest.json": json.dumps(manifest).encode()}
    return _build_tar({**files, "layer/layer.tar": layer})


def _start_process(directory, *arguments):
    with (directory / f"{arguments[0]}.log").open("w") as log:
        subprocess.Popen(arguments, stdout=log, stderr=log)


def _start_node(directory, kubeconfig):
    for plugin in ("loopback", "nowhere"):
        write_file(Path("/run/cni/bin", plugin), STUB_CNI_PLUGIN).chmod(0o755)
    network = {"cniVersion": "0.3.1", "name": "nowhere", "plugins": [{"type": "nowhere"}]}
    write_file(Path("/run/cni/conf/nowhere.conflist"), json.dumps(network))
    _start_process(directory, "containerd", f"--config={write_file(directory / 'containerd.toml', CONTAINERD_CONFIG)}")
    (directory / "image.tar").write_bytes(_build_image())
    import_command = [
        "ctr",
        "--connect-timeout=2m",
        "--namespace=k8s.io",
        "images",
        "import",
        "--snapshotter=native",
        "image.tar",
    ]
    subprocess.run(import_command, check=True, stdout=subprocess.DEVNULL)
    settings = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
        "enableServer": False,
        "authentication": {"webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
        "failSwapOn": False,
        "makeIPTablesUtilChains": False,
        "localStorageCapacityIsolation": False,
        "evictionHard": {"memory.available": "1Mi"},
        "imageGCHighThresholdPercent": 100,
        "oomScoreAdj": 0,
        "resolvConf": "",
        # Leave 1 allocatable CPU on any host, so that the kubelet's limit matches the scenario's node.
        "systemReserved": {"cpu": str(os.cpu_count() - 1)},
        "syncFrequency": "5s",
        "volumePluginDir": "/run/volume-plugins",
        "featureGates": {"InPlacePodVerticalScaling": True},
    }
    config = write_file(directory / "kubelet.json", json.dumps(settings))
    _start_process(directory, "kubelet", f"--config={config}", f"--kubeconfig={kubeconfig}", "--hostname-override=real")
    with closing(Journal(Api(kubeconfig), timeout_seconds=120)) as journal:
        journal.start_watch(NODE)
        journal.wait_until("the kubelet", lambda: is_condition_true(journal.find_object(NODE, "real") or {}, "Ready"))


def _run_in_namespace(kubernetes, *arguments):
    """Run the lab, the node and behave. This is PID 1 of its namespace, so its exit kills every child process."""
    directory = Path.cwd()
    _isolate_namespace(directory)
    up_result = run_rackproof("up", f"-Dkubernetes={kubernetes}", cwd=directory)
    assert up_result.returncode == 0, up_result.stderr
    [lab] = LabDirectory.list_all()
    SupervisorClient(lab).call_supervisor("stop", "kwok")
    _start_node(directory, lab.kubeconfig)
    profile = write_file(
        directory / "real.yaml", f"target: existing\ncontext: rackproof-lab\nimage: {IMAGE}\npatience: 60"
    )
    behave_result = run_command(
        "behave", f"-Dcluster={profile}", *arguments, cwd=directory, env={"KUBECONFIG": str(lab.kubeconfig)}
    )
    print(behave_result.stdout, behave_result.stderr)


if __name__ == "__main__":
    _run_in_namespace(*sys.argv[1:])
