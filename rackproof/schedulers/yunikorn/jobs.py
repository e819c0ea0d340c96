"""YuniKorn as the selected scheduler: each job is a gang in a queue that has a limit."""

import json

from rackproof.errors import Unsupported
from rackproof.kube.resources import JOB, Object
from rackproof.matchers.views import PendingReason
from rackproof.requirements import deep_merge
from rackproof.scenario.controller import ClusterEvent
from rackproof.scenario.scheduler import Capability
from rackproof.scenario.work import Role, Work
from rackproof.schedulers.gang.queues import GangQueue, get_work_queue
from rackproof.schedulers.gang.scheduler import GangScheduler
from rackproof.schedulers.yunikorn import observation
from rackproof.schedulers.yunikorn.queues import QUEUE_ENTITY_TYPE, YuniKornQueues
from rackproof.schedulers.yunikorn.scheduler import YuniKornScheduler


class YuniKornJobScheduler(GangScheduler, YuniKornScheduler):
    capabilities = frozenset({Capability.QUOTA, Capability.GANG})

    def check_work(self, work: Work) -> None:
        super().check_work(work)
        if get_work_queue(work).list_exceeded_resources([work]):
            raise Unsupported(f"{self.name} rejects a gang that is larger than its quota, and does not queue it.")
        if work.roles[0].affinity:
            raise Unsupported(f'Rackproof has no setting "node affinity" for {self.name}.')

    def apply_queue(self, queue: GangQueue, is_new: bool) -> None:
        self.story.get_singleton(YuniKornQueues).add_queue(queue.name, queue.quota)

    def prepare_submission(self, work: Work) -> None:
        if work.queue:
            self.story.stage.start_watch(JOB)
            work.pod_queue = self.story.cast.get(QUEUE_ENTITY_TYPE, get_work_queue(work).name).object_name

    def build_template_patch(self, work: Work, role: Role) -> Object:
        patch = super().build_template_patch(work, role)
        if not work.queue:
            return patch
        node_selector = role.selector | self.story.stage.node_provider.build_pod_spec()["nodeSelector"]
        group = {"name": role.name, "minMember": role.pod_count, "minResource": role.requests}
        annotations = {
            "task-groups": json.dumps([group | {"nodeSelector": node_selector, "tolerations": role.tolerations}]),
            "task-group-name": role.name,
            "schedulingPolicyParameters": "gangSchedulingStyle=Hard",
        }
        annotations = {f"yunikorn.apache.org/{key}": value for key, value in annotations.items()}
        return deep_merge(patch, {"metadata": {"annotations": annotations}})

    def get_reaction_cycles(self, event: ClusterEvent) -> int:
        return int(event.follows_work)

    def read_work_rejection(self, work: Work) -> str:
        requests = self._get_application(work).get("requests", ())
        return "; ".join(sorted({entry["message"] for ask in requests for entry in ask.get("allocationLog", ())}))

    def classify_rejection(self, work: Work) -> PendingReason | None:
        return observation.get_pending_reason(work, self._get_application(work))
