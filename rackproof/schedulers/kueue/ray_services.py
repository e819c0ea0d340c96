"""Detect the settings under which a RayService's outcome depends on Ray Serve, which does not run here."""

import durationpy

from rackproof.errors import Unsupported
from rackproof.scenario.kinds.ray_service import RayService
from rackproof.scenario.work import Work
from rackproof.schedulers.kueue.timers import DEFAULT_PODS_READY_TIMEOUT, get_settings

MIN_TIMEOUT_SECONDS = 300
"""Longer than a scenario that waits for two timers."""


def require_no_readiness_effect(work: Work) -> None:
    """Raise Unsupported if Kueue would act on the Ready condition of `work`, which a RayService never gets."""
    if not isinstance(work.kind, RayService):
        return
    settings = get_settings(work.story).get("waitForPodsReady", {})
    timeout_seconds = durationpy.from_str(settings.get("timeout") or DEFAULT_PODS_READY_TIMEOUT).total_seconds()
    if settings.get("blockAdmission") or 0 < timeout_seconds < MIN_TIMEOUT_SECONDS:
        raise Unsupported(
            f'"{work.name}" is a RayService, which is ready only once Ray Serve answers, and no Ray runs here. Kueue '
            f"would act on that: waitForPodsReady has blockAdmission, or a timeout under {MIN_TIMEOUT_SECONDS} s."
        )
