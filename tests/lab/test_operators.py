"""Test that operators expose no lab port to other hosts."""

import os
from pathlib import Path

import pytest
from harness import run_rackproof
from lab_processes import get_listening_addresses, list_lab_processes

from rackproof.lab.components import COMPONENTS
from rackproof.lab.operators import Operator

OPERATORS = {name: component for name, component in COMPONENTS.items() if isinstance(component, Operator)}


def get_network_namespace(pid):
    return Path(f"/proc/{pid}/ns/net").readlink()


@pytest.mark.extra
def test_operators_listen_only_on_loopback(tmp_path):
    env = {"RACKPROOF_LABS": str(tmp_path)}
    try:
        completed_process = run_rackproof("up", "kueue", *OPERATORS, env=env)
        assert completed_process.returncode == 0, completed_process.stderr
        [lab_directory] = tmp_path.iterdir()
        lab_processes = list_lab_processes(lab_directory)
        processes = [*lab_processes, next(process.parent() for process in lab_processes if process.name() == "etcd")]
        processes_by_name = {Path(process.cmdline()[0]).name: process for process in processes}
        assert processes_by_name.keys() >= OPERATORS.keys()
        assert set().union(*map(get_listening_addresses, processes)) == {"127.0.0.1"}
        isolated_operators = {
            name
            for name in OPERATORS
            if get_network_namespace(processes_by_name[name].pid) != get_network_namespace(os.getpid())
        }
        assert isolated_operators == {"appwrapper", "mpi-operator", "training-operator"}
        assert Path(f"/proc/{processes_by_name['training-operator'].pid}/root/tmp").samefile(
            lab_directory / "training-operator"
        )
    finally:
        run_rackproof("down", env=env)
