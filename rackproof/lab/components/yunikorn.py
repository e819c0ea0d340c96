"""Apache YuniKorn, as a second scheduler beside kube-scheduler."""

import json
from http import HTTPStatus
from typing import TYPE_CHECKING

from rackproof.kube.resources import CONFIG_MAP, NAMESPACE
from rackproof.kube.yunikorn import CONFIG_NAME, CONFIG_NAMESPACE, QUEUES_KEY
from rackproof.lab.component import Component
from rackproof.lab.network_namespace import check_namespace_support
from rackproof.programs.base import Program
from rackproof.programs.golang import GoProgram

if TYPE_CHECKING:
    from rackproof.lab.environment import LabEnvironment

REST_PORT, QUEUES_PATH = 9080, "/ws/v1/partition/default/queues"
# By default YuniKorn creates a queue per namespace. Its cleaner can remove one before the first pod is added, and that
# pod never starts. The cleaner ignores statically configured queues.
PARTITION = {
    "name": "default",
    "placementrules": [{"name": "provided"}, {"name": "fixed", "value": "root.default"}],
    "queues": [{"name": "root", "submitacl": "*", "queues": [{"name": "default"}]}],
}


class YuniKorn(Component):
    name = "yunikorn"
    releases = ("1.8.0", "1.9.0")
    newest_tested_release = "1.8.0"
    image_templates = ("docker.io/apache/yunikorn:scheduler-{}",)

    def get_program(self, version: str) -> Program:
        return GoProgram(
            name=self.name,
            version=version,
            module="github.com/apache/yunikorn-k8shim",
            binaries={self.name: "pkg/cmd/shim"},
            copies_replace_directives=True,
            install_seconds=120,
        )

    def get_unsupported_reason(self, versions: dict[str, str]) -> str | None:
        return check_namespace_support("YuniKorn")

    def start(self, lab: LabEnvironment) -> None:
        # A new pod takes three scheduling intervals to reach the scheduler core. The default interval is 1 s.
        settings = {"service.schedulingInterval": "50ms", QUEUES_KEY: json.dumps({"partitions": [PARTITION]})}
        lab.api.create(NAMESPACE, {"metadata": {"name": CONFIG_NAMESPACE}})
        lab.api.create(CONFIG_MAP, {"metadata": {"name": CONFIG_NAME}, "data": settings}, CONFIG_NAMESPACE)
        lab.start_isolated_process(self, self.name, environment={"NAMESPACE": CONFIG_NAMESPACE}, served_port=REST_PORT)
        lab.wait_until_ready(self.name, lambda: lab.fetch_http_status(self.name, QUEUES_PATH) == HTTPStatus.OK)
