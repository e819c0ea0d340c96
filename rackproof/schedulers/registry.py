"""The schedulers and the kinds of work that a scenario can use."""

from pathlib import Path

from rackproof.scenario.kinds.app_wrapper import AppWrapper
from rackproof.scenario.kinds.deployment import Deployment
from rackproof.scenario.kinds.job import Job
from rackproof.scenario.kinds.job_set import JobSet
from rackproof.scenario.kinds.leader_worker_set import LeaderWorkerSet
from rackproof.scenario.kinds.mpi_job import MpiJob
from rackproof.scenario.kinds.ray_cluster import RayCluster
from rackproof.scenario.kinds.ray_job import RayJob
from rackproof.scenario.kinds.ray_service import RayService
from rackproof.scenario.kinds.stateful_set import StatefulSet
from rackproof.scenario.kinds.train_job import TrainJob
from rackproof.scenario.kinds.training_jobs import JaxJob, PaddleJob, PyTorchJob, TensorFlowJob, XgBoostJob
from rackproof.scenario.scheduler import Scheduler
from rackproof.scenario.story import Story
from rackproof.scenario.work import Kind
from rackproof.schedulers.kai.scheduler import KaiScheduler
from rackproof.schedulers.kube_scheduler.pod_groups import KubeGangScheduler
from rackproof.schedulers.kube_scheduler.scheduler import KubeScheduler
from rackproof.schedulers.kueue.pod_group import PodGroup
from rackproof.schedulers.kueue.scheduler import KueueScheduler
from rackproof.schedulers.volcano.scheduler import VolcanoScheduler
from rackproof.schedulers.yunikorn.jobs import YuniKornJobScheduler
from rackproof.schedulers.yunikorn.scheduler import YuniKornScheduler
from rackproof.targets.profile import Profile

SCHEDULERS = (KueueScheduler, KubeScheduler, YuniKornScheduler)
"""Those that any scenario can use. An assertion waits for the selected scheduler, and then for these in order."""
SELECTABLE_SCHEDULERS: dict[str, type[Scheduler]] = {
    "kueue": KueueScheduler,
    "kai": KaiScheduler,
    "volcano": VolcanoScheduler,
    "kube-scheduler": KubeGangScheduler,
    "yunikorn": YuniKornJobScheduler,
}
"""By the value of `-D scheduler`."""
KINDS: dict[str, type[Kind]] = {
    "job": Job,
    "pod group": PodGroup,
    "stateful set": StatefulSet,
    "job set": JobSet,
    "train job": TrainJob,
    "app wrapper": AppWrapper,
    "mpi job": MpiJob,
    "pytorch job": PyTorchJob,
    "tensorflow job": TensorFlowJob,
    "xgboost job": XgBoostJob,
    "paddle job": PaddleJob,
    "jax job": JaxJob,
    "leader worker set": LeaderWorkerSet,
    "ray cluster": RayCluster,
    "ray job": RayJob,
    "ray service": RayService,
    "deployment": Deployment,
}


def create_story(profile: Profile, directory: Path) -> Story:
    """Return the context for the planning pass of a scenario whose feature file is in `directory`."""
    selected_type = SELECTABLE_SCHEDULERS[profile.scheduler]
    other_types = [scheduler_type for scheduler_type in SCHEDULERS if scheduler_type.name != selected_type.name]
    return Story(profile, directory, [selected_type, *other_types])
