"""NVIDIA's KAI Scheduler: the scheduler, which writes BindRequests, and the binder."""

from http import HTTPStatus
from typing import TYPE_CHECKING

from rackproof.lab.component import Component
from rackproof.lab.network_namespace import check_namespace_support
from rackproof.programs.base import Program
from rackproof.programs.golang import GoProgram

if TYPE_CHECKING:
    from rackproof.lab.environment import LabEnvironment

SCHEDULER, BINDER = "kai-scheduler", "kai-binder"
METRICS_PORT, HEALTH_PORT = 8080, 8081
SCHEDULER_FLAGS = ("--schedule-period=100ms", "--update-pod-eviction-condition", "--v=1")
CLIENT_FLAGS = ("--qps=2000", "--burst=4000")


class Kai(Component):
    name = "kai"
    releases = ("0.16.9", "0.19.0")
    binaries = (SCHEDULER, BINDER)
    crd_patterns = ("deployments/kai-scheduler/crds/*.yaml",)
    crd_name_patterns = ("*.kai.scheduler", "*.scheduling.run.ai")
    indicator_resource = "podgroups.scheduling.run.ai"
    image_templates = tuple(f"ghcr.io/kai-scheduler/kai-scheduler/{name}:v{{}}" for name in ("scheduler", "binder"))
    configuration_summary = f"the default actions and plugins; {' '.join(SCHEDULER_FLAGS)}"

    def get_program(self, version: str) -> Program:
        return GoProgram(
            name=self.name,
            version=version,
            module="github.com/kai-scheduler/KAI-scheduler",
            binaries={SCHEDULER: "cmd/scheduler", BINDER: "cmd/binder"},
            files=self.crd_patterns,
            copies_replace_directives=True,
            install_seconds=300,
        )

    def get_unsupported_reason(self, versions: dict[str, str]) -> str | None:
        return check_namespace_support("KAI Scheduler")

    def start(self, lab: LabEnvironment) -> None:
        # The scheduler serves a cluster snapshot without authentication, so other local users must not reach it.
        lab.start_isolated_process(self, SCHEDULER, *SCHEDULER_FLAGS, *CLIENT_FLAGS, served_port=METRICS_PORT)
        lab.start_isolated_process(self, BINDER, "--metrics-bind-address=0", *CLIENT_FLAGS, served_port=HEALTH_PORT)
        lab.wait_until_ready(SCHEDULER, lambda: lab.fetch_http_status(SCHEDULER, "/metrics") == HTTPStatus.OK)
        # The binder registers no readiness check, so any response shows that it has started.
        lab.wait_until_ready(BINDER, lambda: lab.fetch_http_status(BINDER, "/readyz"))
