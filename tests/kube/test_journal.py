"""Journal tests against a real API server."""

import secrets
from contextlib import closing
from pathlib import Path

import pytest

from rackproof.errors import InfrastructureError
from rackproof.kube import journal as journal_module
from rackproof.kube.api import Api
from rackproof.kube.journal import Journal
from rackproof.kube.resources import CONFIG_MAP


@pytest.fixture
def api(lab):
    with closing(Api(Path(lab))) as api:
        yield api


def test_journal_loses_no_change_across_watch_timeouts(api, monkeypatch):
    monkeypatch.setattr(journal_module, "WATCH_TIMEOUT_SECONDS", 1)
    name = secrets.token_hex(6)
    with closing(Journal(api, timeout_seconds=60)) as journal:
        journal.start_watch(CONFIG_MAP, "default", f"test={name}")
        api.create(CONFIG_MAP, {"metadata": {"name": name, "labels": {"test": name}}, "data": {"n": "0"}}, "default")
        watches, patch_count = set(), 0
        while len(watches - {None}) < 3:
            patch_count += 1
            api.patch(CONFIG_MAP, name, {"data": {"n": str(patch_count)}}, "default")
            watches.add(journal._watches[CONFIG_MAP].response)
        api.delete(CONFIG_MAP, name, "default")
        journal.wait_for_sync(CONFIG_MAP)
        observed = [(change.event_type, int(change.object["data"]["n"])) for change in journal.list_changes(CONFIG_MAP)]
    assert observed == [("ADDED", 0), *(("MODIFIED", n) for n in range(1, patch_count + 1)), ("DELETED", patch_count)]


def test_journal_watch_can_be_stopped_and_restarted(api):
    name = secrets.token_hex(6)
    with closing(Journal(api, timeout_seconds=60)) as journal:
        journal.start_watch(CONFIG_MAP, "default", f"test={name}")
        api.create(CONFIG_MAP, {"metadata": {"name": name, "labels": {"test": name}}}, "default")
        journal.wait_for_sync(CONFIG_MAP)
        journal.stop_watch(CONFIG_MAP)
        assert journal.list_objects(CONFIG_MAP) == []
        journal.start_watch(CONFIG_MAP, "default", f"test={name}")
        api.delete(CONFIG_MAP, name, "default")
        journal.wait_for_sync(CONFIG_MAP)
        assert [change.event_type for change in journal.list_changes(CONFIG_MAP)] == ["ADDED", "DELETED"]
        assert journal.revision == 3


def test_journal_wait_raises_after_watch_gap(api, monkeypatch):
    original_call = api.request_json

    def list_with_stale_version(*arguments, **options):
        return {**original_call(*arguments, **options), "metadata": {"resourceVersion": "1"}}

    monkeypatch.setattr(api, "request_json", list_with_stale_version)
    with closing(Journal(api, timeout_seconds=60)) as journal:
        journal.start_watch(CONFIG_MAP, "default")
        for predicate in (lambda: False, lambda: True):
            with pytest.raises(InfrastructureError, match="has a gap"):
                journal.try_wait_until(predicate)
