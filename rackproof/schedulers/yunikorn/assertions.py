"""Wait until YuniKorn is stable, then assert its scheduling decisions."""

from hamcrest import assert_that
from hamcrest.core.matcher import Matcher

from rackproof.errors import Mistake
from rackproof.kube.objects import has_terminated
from rackproof.scenario.judge import judge_of
from rackproof.scenario.observation import build_work_view
from rackproof.scenario.scheduler import get_scheduler
from rackproof.scenario.story import Story
from rackproof.scenario.work import Work
from rackproof.schedulers.yunikorn import observation
from rackproof.schedulers.yunikorn.connection import NAME, get_connection
from rackproof.schedulers.yunikorn.gang import Gang
from rackproof.schedulers.yunikorn.matchers import ApplicationView


def assert_when_stable(work: Work, matcher: Matcher[ApplicationView]) -> None:
    observation.require_scheduled_by_yunikorn(work)
    wait_until_stable(work.story)
    assert_that(observation.build_application_view(work), matcher)


def assert_gang_state(work: Work, matcher: Matcher[ApplicationView], after_timeout: bool = False) -> None:
    work.require_generated("is not a gang")
    if not isinstance(work.kind, Gang):
        raise Mistake(f'"{work.name}" is not a gang.')
    if after_timeout:
        if work.kind.timeout_seconds is None:
            raise Mistake(f'The gang "{work.name}" needs the setting "time-out". YuniKorn\'s own is 15 minutes.')
        get_connection(work.story).wait_until(
            lambda: _has_finished_reserving(work), extra_timeout_seconds=work.kind.timeout_seconds
        )
    assert_when_stable(work, matcher)


def wait_until_stable(story: Story) -> None:
    get_connection(story)
    judge_of(story).wait_until_stable(controller=get_scheduler(story, NAME))


def _has_finished_reserving(work: Work) -> bool:
    if build_work_view(work).runs or all(map(has_terminated, observation.list_pods_and_placeholders(work))):
        return True
    return observation.count_placeholders(work, observation.get_work_application(work)).timed_out > 0
