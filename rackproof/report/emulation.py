"""Marks a scenario whose outcome depends on emulated behavior instead of a real component."""

import allure

from rackproof.integrations.resize.manager import ResizeManager
from rackproof.report.grid import EMULATED_PREFIX
from rackproof.scenario.story import Story

EMULATED_RESIZE_RESPONSE = "the kubelet's answer to a resize"
EMULATION_NOTICE = (
    "No kubelet ran here. Rackproof itself decided whether each resize was applied, deferred or infeasible, and "
    "whether it restarted the pod. The API server and the schedulers are real."
)


def register_emulation_notice(story: Story) -> None:
    """Register a finalizer that attaches the emulation notice, so that it belongs to the scenario, not to a step."""
    if story.get_singleton(ResizeManager).emulator and _attach_notice not in story.finalizers:
        story.finalizers.append(_attach_notice)


def _attach_notice() -> None:
    allure.attach(EMULATION_NOTICE, EMULATED_PREFIX + EMULATED_RESIZE_RESPONSE, allure.attachment_type.TEXT)
