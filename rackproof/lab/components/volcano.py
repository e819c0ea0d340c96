"""The Volcano scheduler."""

from itertools import chain
from typing import TYPE_CHECKING

from rackproof.kube.resources import Object
from rackproof.lab.component import Component
from rackproof.programs.base import Program
from rackproof.programs.golang import GoProgram

if TYPE_CHECKING:
    from rackproof.lab.environment import LabEnvironment

SCHEDULER = "vc-scheduler"
DEFAULT_QUEUE_PATH = "/apis/scheduling.volcano.sh/v1beta1/queues/default"
"""The scheduler creates this queue at startup."""
# The chart's default configuration has neither preemption nor topology.
ACTIONS = "enqueue, allocate, preempt, backfill"
TIERS: list[list[Object]] = [
    [{"name": "priority"}, {"name": "gang", "enablePreemptable": False}],
    [
        *({"name": name} for name in ("predicates", "capacity", "nodeorder", "binpack")),
        {
            "name": "network-topology-aware",
            "arguments": {"weight": 10, "hypernode.binpack.resources": "nvidia.com/gpu"},
        },
    ],
]
PLUGIN_NAMES = ", ".join(plugin["name"] for plugin in chain(*TIERS))
CONFIGURATION = {"actions": ACTIONS, "tiers": [{"plugins": plugins} for plugins in TIERS]}


class Volcano(Component):
    name = "volcano"
    releases = ("1.14.1",)
    binaries = (SCHEDULER,)
    crd_patterns = ("config/crd/volcano/bases/*.yaml",)
    crd_name_patterns = ("*.volcano.sh",)
    indicator_resource = "podgroups.scheduling.volcano.sh"
    image_templates = ("docker.io/volcanosh/vc-scheduler:v{}",)
    configuration_summary = f"actions {ACTIONS}; plugins {PLUGIN_NAMES}; unless a scenario loads its own"

    def get_program(self, version: str) -> Program:
        return GoProgram(
            name=self.name,
            version=version,
            module="volcano.sh/volcano",
            binaries={SCHEDULER: "cmd/scheduler"},
            files=self.crd_patterns,
            copies_replace_directives=True,
            sibling_version=f"v{version}",
            install_seconds=300,
        )

    def start(self, lab: LabEnvironment) -> None:
        # Volcano reloads the file after any change in its directory.
        configuration = lab.get_settings(self).get("configuration", CONFIGURATION)
        configuration_file = lab.write_file("volcano/configuration/scheduler.conf", configuration)
        lab.start_process(
            self,
            SCHEDULER,
            f"--kubeconfig={lab.direct_kubeconfig}",
            f"--scheduler-conf={configuration_file}",
            "--disable-default-scheduler-config",
            "--leader-elect=false",
            "--schedule-period=100ms",
            "--cache-dumper=false",
            # It opens no TCP port. The path of its Unix socket is relative to the private lab directory.
            environment={"DEBUG_SOCKET_DIR": "volcano"},
        )
        lab.wait_until_ready(SCHEDULER, lambda: lab.api.request("GET", DEFAULT_QUEUE_PATH))
