"""The integration with behave: selection, the planning pass, workers, replay and the exit status.

Importing it prepares the process for a run: behave parses the features after it has loaded `environment.py` and before
it calls any hook.
"""
# ruff: noqa: E402

from rackproof.processes import raise_collection_threshold

raise_collection_threshold()

from rackproof.runner.feature_files import install_parser
from rackproof.runner.previous_run import InvalidatingRunner, invalidate_on_import
from rackproof.runner.run import start_run

__all__ = ["InvalidatingRunner", "start_run"]

install_parser()
invalidate_on_import()
