import os
import tempfile

import filelock
import pytest
from browser import launch_chromium
from harness import run_rackproof
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    """Point RACKPROOF_LABS at a temporary directory, to isolate the user's labs. xdist workers inherit it."""
    if not hasattr(config, "workerinput"):
        labs_directory = tempfile.TemporaryDirectory(prefix="rackproof-tests-")
        os.environ["RACKPROOF_LABS"] = labs_directory.name
        config.add_cleanup(labs_directory.cleanup)
        config.add_cleanup(lambda: run_rackproof("down"))


@pytest.fixture(scope="module")
def shared_chromium():
    yield from launch_chromium()


@pytest.fixture
def chromium(shared_chromium):
    """The module's browser. The test's pages are closed afterwards, since an open page keeps using the CPU."""
    yield shared_chromium
    for context in shared_chromium.contexts:
        context.close()


@pytest.fixture(scope="session")
def lab():
    """Start the lab with Kueue that all tests share, and return its kubeconfig path."""
    with filelock.FileLock(f"{os.environ['RACKPROOF_LABS']}/up.lock"):
        completed = run_rackproof("up")
    assert completed.returncode == 0, completed.stderr
    return completed.stdout.strip().partition("=")[2]
