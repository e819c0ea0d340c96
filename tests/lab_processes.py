"""Inspect a lab's processes with psutil."""

import psutil


def list_lab_processes(lab_directory):
    """List the processes whose working directory is `lab_directory`, as it is for every lab component."""
    return [process for process in psutil.process_iter(["cwd"]) if process.info["cwd"] == str(lab_directory)]


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def get_listening_addresses(process):
    """Return the IP addresses that `process` listens on. psutil sees only sockets in this network namespace."""
    return {connection.laddr.ip for connection in process.net_connections() if connection.status == psutil.CONN_LISTEN}
