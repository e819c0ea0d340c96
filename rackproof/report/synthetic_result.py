"""A synthetic Allure result for a run that produced none, so that no report omits that run."""

import time
from collections.abc import Mapping
from uuid import UUID, uuid4

import orjson

from rackproof.report.ownership import RUN_FEATURE_NAME
from rackproof.report.redaction import redact_credentials
from rackproof.report.results import Outcome


def build_broken_result(
    name: str, message: str, parameters: Mapping[str, str], result_id: UUID | None = None
) -> dict[str, bytes]:
    """Return the content of a broken result, keyed by its file name."""
    result_uuid, now_ms = str(result_id or uuid4()), time.time_ns() // 10**6
    document = {
        "uuid": result_uuid,
        "historyId": result_uuid,
        "name": name,
        "start": now_ms,
        "stop": now_ms,
        "status": Outcome.BROKEN.value,
        "statusDetails": {"message": redact_credentials(message)},
        "labels": [{"name": "feature", "value": RUN_FEATURE_NAME}, {"name": "outcome", "value": Outcome.BROKEN.value}],
        "parameters": [{"name": key, "value": value} for key, value in parameters.items()],
    }
    return {f"{result_uuid}-result.json": orjson.dumps(document)}
