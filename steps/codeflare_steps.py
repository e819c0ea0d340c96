"""The CodeFlare SDK."""

from hamcrest import assert_that

from rackproof.integrations.codeflare import ray_clusters
from rackproof.integrations.codeflare.matchers import is_only_the_queue, is_reported
from rackproof.matchers.roles import runs_nothing_outside_a_quota
from rackproof.phrases import then, when
from rackproof.phrases.fields import Field, add_field
from rackproof.scenario.observation import build_work_view
from rackproof.scenario.story import Story
from rackproof.scenario.value_parsers import ResourceList
from rackproof.scenario.verdicts import assert_stable_state
from rackproof.scenario.work import Work
from rackproof.schedulers.kueue.queues import KueueQueue

add_field("ready", Field("ready|not ready", lambda _, text: text == "ready", "ready|not ready", ("ready", "not ready")))


@when("the CodeFlare SDK starts the ray cluster {name} in {queue} with {count} worker(s) of {amount} each")
def start_sdk_cluster(story: Story, name: str, queue: KueueQueue, count: int, amount: ResourceList) -> None:
    """The head, and any resource that the amount omits, use the SDK's defaults."""
    ray_clusters.start_cluster(story, name, queue, count, amount)


@when("the CodeFlare SDK shuts {work} down")
def shut_down_sdk_cluster(story: Story, work: Work) -> None:
    ray_clusters.shut_down_cluster(work)


@then("the CodeFlare SDK reports {work} as {ready}")
def assert_sdk_readiness(story: Story, work: Work, ready: bool) -> None:
    assert_that(ray_clusters.is_reported_ready(work), is_reported(ready, build_work_view(work)))


@then("the CodeFlare SDK finds the queue {queue} by the flavor {name}")
def assert_sdk_finds_queue(story: Story, queue: KueueQueue, name: str) -> None:
    """The SDK returns no other queue."""
    assert_that(ray_clusters.list_queues_with_flavor(story, name), is_only_the_queue(queue.name))


@then("no pod of {work} runs outside a quota")
def assert_pods_within_quota(story: Story, work: Work) -> None:
    """No more of its pods run than a queue has admitted."""
    assert_stable_state(work, runs_nothing_outside_a_quota())
