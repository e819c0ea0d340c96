"""Submit a CronJob as the Job of one run. The lab has no CronJob controller, so the schedule never fires."""

from rackproof.files.documents import Document
from rackproof.kube.api import ConflictError
from rackproof.kube.objects import get_name, get_uid
from rackproof.kube.resources import JOB, Object, Resource
from rackproof.requirements import deep_merge
from rackproof.scenario.work import Work
from rackproof.twin.base import translate_api_errors

CRON_JOB = Resource("batch/v1", "CronJob", "cronjobs")


def build_job(cron_job: Document) -> Document:
    """Return the Job of `cron_job`, under the same name. It has only the labels and annotations of the template."""
    template = cron_job.body["spec"].get("jobTemplate")
    if not (isinstance(template, dict) and isinstance(template.get("spec"), dict)):
        raise cron_job.build_error(f'{cron_job} has no "jobTemplate" with a "spec".', "spec")
    source_path = cron_job.source_path and [*cron_job.source_path, "spec", "jobTemplate"]
    template_metadata = Document(template, cron_job.file, None).metadata
    metadata: Object = {
        **{key: template_metadata[key] for key in ("labels", "annotations") if key in template_metadata},
        **{key: cron_job.metadata[key] for key in ("name", "generateName") if key in cron_job.metadata},
    }
    body = {"apiVersion": JOB.api_version, "kind": JOB.kind, "metadata": metadata, "spec": template["spec"]}
    return Document(body, cron_job.file, source_path, owner=cron_job)


def create_cron_job(work: Work, cron_job: Document) -> None:
    """Create `cron_job`, which the API server and policies may reject, and make it the owner of the Job of `work`."""
    api, [job] = work.story.stage.api, work.documents
    with translate_api_errors(cron_job):
        try:
            stored = api.create(CRON_JOB, cron_job.body, work.namespace)
        except ConflictError:
            # Deleting an earlier run leaves its CronJob. Admission has accepted this one before the conflict.
            stored = api.get(CRON_JOB, cron_job.name, work.namespace)
    reference = {"apiVersion": CRON_JOB.api_version, "kind": CRON_JOB.kind, "name": get_name(stored)}
    owner_references = [reference | {"uid": get_uid(stored), "controller": True, "blockOwnerDeletion": True}]
    work.documents = [job.with_body(deep_merge(job.body, {"metadata": {"ownerReferences": owner_references}}))]
