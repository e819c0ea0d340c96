"""A Kubeflow TrainJob, with a dedicated TrainingRuntime that defines its jobs."""

from tenacity import RetryError, Retrying, retry_if_exception_message, stop_after_delay, wait_fixed

from rackproof.errors import InfrastructureError
from rackproof.kube.resources import Object, Resource
from rackproof.scenario.kinds.job_set import JobSetBase
from rackproof.scenario.templates import build_metadata
from rackproof.scenario.work import Work

RUNTIME = Resource("trainer.kubeflow.org/v1alpha1", "TrainingRuntime", "trainingruntimes")
POLL_INTERVAL_SECONDS = 0.05


class TrainJob(JobSetBase):
    resource = Resource("trainer.kubeflow.org/v1alpha1", "TrainJob", "trainjobs")
    components = ("trainer",)
    completion_condition = "Complete"

    def count_pods_by_role(self, spec: Object) -> None:
        return None

    def build_manifests(self, work: Work) -> list[Object]:
        return [
            {"metadata": build_metadata(work), "spec": {"runtimeRef": {"kind": RUNTIME.kind, "name": work.object_name}}}
        ]

    def create_prerequisites(self, work: Work) -> None:
        """Create the TrainingRuntime, and poll with dry runs until the TrainJob is accepted.

        The webhooks reject the job until their caches contain the runtime, and the caches cannot be watched.
        """
        stage = work.story.stage
        runtime = {
            "metadata": {"name": work.object_name},
            "spec": {"template": {"spec": self.build_job_set_spec(work)}},
        }
        stage.create(RUNTIME, runtime, work.namespace)
        [job] = self.build_manifests(work)
        retrying = Retrying(
            retry=retry_if_exception_message(match=f"(?s)(?=.*not found).*{work.object_name}"),
            stop=stop_after_delay(work.story.profile.patience),
            wait=wait_fixed(POLL_INTERVAL_SECONDS),
        )
        try:
            retrying(stage.api.create, self.resource, job, work.namespace or stage.namespace, dryRun="All")
        except RetryError as error:
            cause = error.last_attempt.exception()
            raise InfrastructureError(f'Timed out waiting for the runtime of "{work.name}". {cause}') from None
