"""Snapshots, restores and outages of a control plane's etcd. They spoil it for other tests."""

import contextlib
import os
import signal
import subprocess
import threading

from harness import ROOT


def _run(cluster, command):
    subprocess.run([ROOT / "hack/cluster", command, cluster.directory], check=True)


def save_snapshot(cluster):
    _run(cluster, "save")


def restore_snapshot(cluster, restart_api_server=True):
    """Objects and resourceVersions go back to those of the last snapshot."""
    _run(cluster, "restore" if restart_api_server else "restore-etcd")
    cluster._local = threading.local()


@contextlib.contextmanager
def etcd_paused(cluster):
    pid = int((cluster.directory / "etcd.pid").read_text())
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)
