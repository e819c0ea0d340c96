"""A single pod that can be resized in place."""

from typing import ClassVar

from rackproof.kube.pod_resources import RESIZABLE_RESOURCES
from rackproof.kube.resources import Object
from rackproof.scenario import value_parsers
from rackproof.scenario.kinds.plain_pod import PlainPod
from rackproof.scenario.tables import TableRow
from rackproof.scenario.work import Work

RESOURCE_NAMES = {"CPU": "cpu", "memory": "memory"}


class ResizablePod(PlainPod):
    """A pod with no CPU or memory limit unless `capped` is set. Kubernetes 1.33 cannot lower a memory limit."""

    extra_settings: ClassVar[tuple[str, ...]] = ("capped", "restarts to resize")

    def __init__(self, settings: TableRow) -> None:
        super().__init__(settings)
        self._has_limits = settings.parse_optional("capped", value_parsers.parse_boolean, False)
        self._restart_on_resize = settings.parse_optional("restarts to resize", _parse_resource_names, [])

    def build_manifests(self, work: Work) -> list[Object]:
        [pod] = super().build_manifests(work)
        for container in pod["spec"]["containers"]:
            requests = container["resources"]["requests"]
            limits = {name: requests[name] for name in requests if self._has_limits or name not in RESIZABLE_RESOURCES}
            container["resources"] = container["resources"] | {"limits": limits}
            if self._restart_on_resize:
                policies = [
                    {"resourceName": name, "restartPolicy": "RestartContainer"} for name in self._restart_on_resize
                ]
                container["resizePolicy"], pod["spec"]["restartPolicy"] = policies, "OnFailure"
        return [pod]


def _parse_resource_names(text: str) -> list[str]:
    return sorted(
        {
            RESOURCE_NAMES[value_parsers.parse_choice("resource", word, RESOURCE_NAMES)]
            for word in value_parsers.split_items(text)
        }
    )
