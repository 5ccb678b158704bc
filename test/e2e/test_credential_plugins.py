"""What a kubeconfig's exec plugin is told, and what happens while it takes its time."""

import json
import os
import pty
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import BUILD, eventually
from harness.objects import config_map
from harness.operator import SANITIZERS, timings_environment
from harness.proxy import write_kubeconfig
from harness.stack import Stack

PROGRAM = """
import json, os, subprocess, sys, time
from pathlib import Path
request = json.loads(os.environ["KUBERNETES_EXEC_INFO"])
folder = Path(sys.argv[1])
with open(folder / "runs", "a") as runs:
    print(json.dumps({{"pid": os.getpid(), **request["spec"]}}), file=runs)
while (folder / "hold").exists():
    time.sleep(0.02)
status = json.loads((folder / "status").read_text())
{step}
print(json.dumps({{**request, "status": status}}))
"""
EXPIRED = "2001-01-01T00:00:00Z"


class CredentialPlugin:
    """It notes each run, waits while the file `hold` exists, and then runs the code in `step`."""

    def __init__(self, cluster, folder):
        self.cluster = cluster
        self.folder = folder
        self.hold = folder / "hold"
        (folder / "runs").touch()
        self.answer(token=cluster.token)

    def answer(self, **status):
        (self.folder / "next").write_text(json.dumps(status))
        (self.folder / "next").replace(self.folder / "status")

    def runs(self):
        return [json.loads(line) for line in (self.folder / "runs").read_text().splitlines()]

    def kubeconfig(self, step="", port=None, cluster=None, **fields):
        settings = {
            "apiVersion": "client.authentication.k8s.io/v1",
            "interactiveMode": "IfAvailable",
            "command": sys.executable,
            "args": ["-c", PROGRAM.format(step=step), str(self.folder)],
            **fields,
        }
        path, port = self.folder / "kubeconfig", port or self.cluster.port
        return write_kubeconfig(path, self.cluster, port, {"exec": settings}, **(cluster or {}))


@pytest.fixture
def plugin(cluster, tmp_path):
    plugin = CredentialPlugin(cluster, tmp_path)
    yield plugin
    plugin.hold.unlink(missing_ok=True)


def ask_for_history(ns, kubeconfig, stdin=subprocess.DEVNULL):
    """Of a Stack that does not exist, which only the server can tell it."""
    environment = {"PATH": os.environ["PATH"], "KUBECONFIG": str(kubeconfig), **SANITIZERS}
    environment |= timings_environment({"credentialPlugin": "1ms"})
    command = [BUILD / "kubectl-evenkeel", "history", "absent", "-n", ns.name]
    run = subprocess.run(
        command, env=environment, stdin=stdin, capture_output=True, text=True, timeout=60
    )
    return run.stderr


def test_it_is_told_of_the_cluster_as_kubectl_tells_it(ns, plugin):
    extensions = [
        {"name": "other", "extension": {"audience": "wrong"}},
        {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a", "ids": [1]}},
    ]
    path = plugin.kubeconfig(cluster={"extensions": extensions}, provideClusterInfo=True)
    subprocess.run(["kubectl", "--kubeconfig", path, "get", "--raw", "/version"], check=True)
    ask_for_history(ns, path)

    theirs, ours = plugin.runs()
    assert ours["cluster"] == theirs["cluster"]
    assert ours["cluster"]["config"] == {"audience": "a", "ids": [1]}


@pytest.mark.parametrize(
    ("mode", "step"),
    [
        ("IfAvailable", "status['token'] = input()"),
        ("Never", "assert sys.stdin.read() == ''"),
    ],
)
def test_a_login_has_no_time_limit_and_may_read_the_terminal(cluster, ns, plugin, mode, step):
    """No program starts within the millisecond that a plugin of the operator would get."""
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{cluster.token}\n".encode())

    said = ask_for_history(ns, plugin.kubeconfig(step, interactiveMode=mode), terminal)
    os.close(keyboard)
    os.close(terminal)
    assert "there is no Stack absent" in said
    assert [run["interactive"] for run in plugin.runs()] == [mode != "Never"]


def test_a_browser_that_stays_open_is_not_waited_for(ns, plugin):
    browser = "import os, sys, time\\nwhile os.path.exists(sys.argv[1]): time.sleep(0.05)"
    step = f"""
(folder / "hold").touch()
subprocess.Popen([sys.executable, "-c", "{browser}", folder / "hold"], stderr=subprocess.DEVNULL)
"""
    assert "there is no Stack absent" in ask_for_history(ns, plugin.kubeconfig(step))


def test_a_missing_plugin_gives_its_install_hint(ns, plugin):
    path = plugin.kubeconfig(command="absent-login", installHint="Ask your administrator.")
    assert "absent-login is not installed: Ask your administrator." in ask_for_history(ns, path)


@pytest.mark.timings(credentialPlugin="1h", restoreCheck="200ms")
def test_work_goes_on_while_a_plugin_hangs_and_stopping_ends_it(cluster, ns, plugin, idle_operator):
    plugin.answer(token=cluster.token, expirationTimestamp=EXPIRED)
    idle_operator.start(kubeconfig=plugin.kubeconfig("(folder / 'hold').touch()"))
    stack = Stack(ns).install(config_map("a"), interval="1s")
    eventually(lambda: len(plugin.runs()) == 2)

    ns.delete("ConfigMap", "a")
    stack.event("Repaired")
    _, hanging = plugin.runs()
    process = Path(f"/proc/{hanging['pid']}")
    assert process.exists()
    idle_operator.stop()
    assert not process.exists()


def test_a_refused_request_waits_for_the_new_token(cluster, ns, plugin, proxy, idle_operator):
    idle_operator.start(kubeconfig=plugin.kubeconfig(port=proxy.port))
    stack = Stack(ns).install(config_map("a"))
    token = ns.kubectl("create", "token", "deployer").stdout.strip()
    plugin.answer(token=token)
    proxy.requests.clear()

    # A token that is refused in its first second is not renewed at once.
    proxy.inject("^PATCH .*/configmaps/a", 401, before=lambda: time.sleep(1))
    ns.delete("ConfigMap", "a")
    stack.event("Repaired")
    sent = [headers["Authorization"] for line, headers in proxy.requests if "configmaps/a" in line]
    assert sent[:2] == [f"Bearer {cluster.token}", f"Bearer {token}"]


@pytest.mark.timings(credentialPlugin="3s")
def test_the_old_token_serves_when_a_plugin_times_out(cluster, ns, plugin, idle_operator):
    plugin.answer(token=cluster.token, expirationTimestamp=EXPIRED)
    idle_operator.start(kubeconfig=plugin.kubeconfig("(folder / 'hold').touch()"))
    stack = Stack(ns).install(config_map("a"), interval="1s")

    eventually(lambda: "it took longer than the limit of 3s" in idle_operator.log())
    stack.install(config_map("b"))
