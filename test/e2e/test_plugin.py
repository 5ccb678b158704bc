"""kubectl evenkeel, through the real kubectl."""

import fcntl
import json
import os
import pty
import re
import shutil
import struct
import subprocess
import termios

import pytest
import yaml
from harness import BUILD, ROOT, eventually
from harness.cluster import Scope
from harness.files import Repository, chart, run, write_folder
from harness.fleet import StackSet, kubeconfig, kubeconfig_secret, new_tenant
from harness.objects import (
    account,
    binding,
    claim,
    config_map,
    definition,
    deployment,
    manifest,
    widget,
)
from harness.operator import SANITIZERS, timings_environment
from harness.stack import Stack, action, await_right, from_source, limit_secrets

ESCAPE = "\x1b"


class Plugin:
    def __init__(self, ns, folder):
        self.ns = ns
        self.folder = folder
        self.environment = {
            "PATH": f"{BUILD}:{os.environ['PATH']}",
            "KUBECONFIG": str(ns.cluster.kubeconfig),
            **SANITIZERS,
        }

    def command(self, *arguments):
        return ["kubectl", "evenkeel", *arguments, "-n", self.ns.name]

    def __call__(self, *arguments, code=0, stdin=None):
        """Returns all that it has said."""
        done = subprocess.run(
            self.command(*arguments),
            env=self.environment,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=300,
            cwd=self.folder,
        )
        said = done.stdout + done.stderr
        assert done.returncode == code and ESCAPE not in said and "Sanitizer" not in said, said
        return said

    def apply(self, *objects, options=(), code=0):
        text = yaml.dump_all(objects, Dumper=yaml.CSafeDumper)
        return self(
            "apply",
            "app",
            "-f",
            "-",
            "--service-account",
            "deployer",
            *options,
            code=code,
            stdin=text,
        )

    def on_terminal(self, *arguments, **environment):
        ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        process = subprocess.Popen(
            self.command(*arguments),
            env=self.environment | environment,
            stdout=theirs,
            stderr=subprocess.DEVNULL,
        )
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as screen, pytest.raises(OSError):
            while True:
                shown += screen.read(4096)
        return process.wait(), shown.decode()


@pytest.fixture
def plugin(ns, tmp_path):
    return Plugin(ns, tmp_path)


def source_secrets(ns):
    return sorted(
        s["metadata"]["name"] for s in ns.list("Secret", labelSelector="evenkeel.dev/source-of")
    )


def shorten_timeout(ns):
    ns.patch("Stack", "app", [{"op": "replace", "path": "/spec/actions/0/timeout", "value": "2s"}])


def test_apply_a_folder_then_a_bad_update_then_history_rollback_and_unpin(
    ns, stack, plugin, tmp_path
):
    write_folder(
        tmp_path, {"deploy/a.yaml": config_map("a", x="1"), "deploy/.env": "x", "deploy/notes": "x"}
    )
    assert yaml.safe_load(plugin("apply", "app", "-f", "deploy", "--dry-run"))["data"] == {"x": "1"}
    assert not stack.get() and not source_secrets(ns)

    said = plugin("apply", "app", "-f", "deploy/", "--version=1", "--service-account", "deployer")
    assert said.splitlines()[-1] == "app: 1 is in place" and ns.data("a") == {"x": "1"}
    plugin.apply(config_map("a", x="2"), options=["--version", "2"])
    shorten_timeout(ns)

    said = plugin.apply(config_map("a", x="3"), deployment("d"), options=["--version", "3"], code=1)
    assert "app: 3 rolled back: Deployment/d: 0 of 1 Pods are available" in said
    assert len(said.splitlines()) == len(set(said.splitlines())) and ns.data("a") == {"x": "2"}
    rows = [line.split() for line in plugin("history", "app").splitlines()]
    assert [(row[0], row[2]) for row in (rows[1], rows[-1])] == [
        ("3", "RolledBack"),
        ("1", "Completed"),
    ]

    assert "pinned to 2" in plugin("rollback", "app")
    plugin("wait", "app")
    plugin("rollback", "app", "--to", rows[-1][1][:8])
    plugin("wait", "app")
    assert ns.data("a") == {"x": "1"}
    assert "no Completed revision" in plugin("rollback", "app", "--to", rows[1][1], code=1)
    plugin("unpin", "app")
    plugin("wait", "app", code=1)

    plugin("rollback", "app")
    plugin.apply(config_map("a", x="4"))
    assert ns.data("a") == {"x": "4"} and len(source_secrets(ns)) == 1
    stack.delete()
    eventually(lambda: not source_secrets(ns))


def test_a_payload_larger_than_a_secret(ns, stack, plugin):
    large = [config_map(f"c{index}", x=os.urandom(300000).hex()) for index in range(6)]
    plugin.apply(*large)
    assert len(source_secrets(ns)) == 3 and ns.data("c5") == large[5]["data"]

    plugin.apply(large[0], options=["--no-wait"])
    assert len(source_secrets(ns)) == 1 and stack.events("SourceFailed") == []
    eventually(lambda: not ns.get("ConfigMap", "c5"))


def test_wait_takes_no_earlier_outcome_for_that_of_a_changed_source(ns, site, stack, plugin):
    site.files["/a"] = config_map("a", x="1")
    stack.apply(
        from_source(site.source("http", "/a"), timeout="2s"), onFailure={"retryDelay": "1h"}
    ).ready()

    site.files["/a"] = deployment("d")
    assert "rolled back" in plugin("wait", "app", code=1)
    assert (
        "rolled back" in plugin("wait", "app", code=1)
        and stack.status["history"][0]["attempts"] == 1
    )
    plugin("reconcile", "app", code=1)
    assert stack.status["history"][0]["attempts"] == 2

    site.files["/a"] = "kind: ["
    assert "line 2" in plugin("wait", "app", code=1)
    site.files["/a"] = config_map("a", x="2")
    plugin("wait", "app")
    assert ns.data("a") == {"x": "2"}


def test_reconcile_succeeds_once_the_cause_has_gone(ns, stack, plugin):
    gate = {"object": {"apiVersion": "v1", "kind": "ConfigMap", "name": "gate"}}
    stack.install(config_map("a"))
    stack.apply(
        action("main", config_map("a"), checks=[gate], timeout="1s"), onFailure={"retryDelay": "1h"}
    ).because("RolledBack")

    ns.create(config_map("gate"))
    plugin("reconcile", "app")


def test_approval_diff_timeout_and_suspension(ns, stack, plugin):
    def secret(**values):
        return manifest("Secret", "s", stringData=values)

    stack.apply(
        action(
            "main",
            config_map("a", x="1"),
            config_map("old"),
            claim("data"),
            secret(same="kept1", p="marker1"),
            wait=False,
        )
    ).ready()
    assert plugin("diff", "app") == ""
    assert "no revision awaits" in plugin("approve", "app", code=1)

    stack.apply(
        action("main", config_map("a", x="no"), deployment("d"), secret(same="kept1", p="marker2")),
        requireApproval=True,
    )
    assert "kubectl evenkeel approve app" in plugin("wait", "app", code=2)
    lines = plugin("diff", "app", code=1).splitlines()
    assert {
        '-  x: "1"',
        '+  x: "no"',
        "+kind: Deployment",
        "-  name: old",
        "# ConfigMap/old would be pruned",
    } <= set(lines)
    assert {"-  p: '*** (before)'", "+  p: '*** (after)'", "   same: '***'"} <= set(lines)
    assert "# PersistentVolumeClaim/data would be kept, and no longer be managed" in lines
    assert ns.data("a") == {"x": "1"}

    assert "1 to create, 2 to change, 1 to delete" in plugin("approve", "app")
    assert "timed out after 2s: action main: Deployment/d" in plugin(
        "wait", "app", "--timeout", "2s", code=3
    )
    plugin("suspend", "app")
    assert "suspended" in plugin("wait", "app", code=1)
    plugin("resume", "app")
    assert not stack.get()["spec"]["suspend"]


def test_diff_of_a_chart_keeps_its_password_and_its_values(ns, stack, plugin, tmp_path):
    def package(size):
        template = config_map("a", password="{{ randAlpha 9 }}", size=size, x="v{{ .Values.x }}")
        (tmp_path / "demo.tgz").write_bytes(chart(a=template))

    package("small")
    assert "+  size: small" in plugin("diff", "app", "-f", "demo.tgz", code=1)
    plugin("apply", "app", "-f", "demo.tgz", "--service-account=deployer")
    ns.patch(
        "Stack",
        "app",
        [{"op": "add", "path": "/spec/actions/0/helm", "value": {"values": {"x": 1}}}],
    )
    plugin("wait", "app")
    assert plugin("diff", "app", "-f", "demo.tgz") == ""

    package("large")
    changed = re.findall(r"^[-+] .*", plugin("diff", "app", "-f", "demo.tgz", code=1), re.M)
    assert changed == ["-  size: small", "+  size: large"]


def test_tree_diff_and_wait_for_a_remote_stack_and_a_stack_set(cluster, ns, operator, plugin):
    for name, wave in (("far", "10"), ("near", "9")):
        home, token = new_tenant(cluster, f"{ns.name}-{name}")
        ns.create(
            kubeconfig_secret(
                name, kubeconfig(cluster, token), {"role": "edge", "wave": wave, "home": home.name}
            )
        )
    agent = StackSet(ns, "agent").apply(
        action("first", config_map("a", x="1")),
        action("then", deployment("d"), needs=["first"], wait=False),
    )
    assert plugin("wait", "stackset/agent").splitlines()[-1] == "agent: 2 clusters are in place"
    waves = json.loads(plugin("tree", "stackset/agent", "-o", "json"))["waves"]
    assert [(wave["name"], wave["members"][0]["name"]) for wave in waves] == [
        ("wave 9", "agent-near"),
        ("wave 10", "agent-far"),
    ]

    assert plugin("tree", "agent-near").splitlines()[1:] == [
        "├─ first  1 object healthy",
        "│  └─ ConfigMap/a  healthy",
        "└─ then (needs first)  1 object applied",
        "   └─ Deployment/d  0 of 1 Pods are available",
    ]
    assert '  "first" -> "then" [style=bold];' in plugin("tree", "agent-near", "-odot")

    plugin("suspend", "stackset/agent")
    eventually(lambda: agent.member("near").get()["spec"]["suspend"])
    agent.member("near").because("Ready", "suspended")
    home.patch("ConfigMap", "a", {"data": {"x": "2"}})
    assert '-  x: "2"' in plugin("diff", "agent-near", code=1)
    plugin("resume", "stackset/agent")
    eventually(lambda: home.data("a") == {"x": "1"})


def test_the_live_view_fits_80_columns_and_no_text_can_steer_it(ns, group, stack, plugin):
    stack.apply(
        action("kind", definition(group, status=True)),
        action("main", widget(group, "w"), needs=["kind"]),
        version=f"{ESCAPE}]0;title\a",
    )

    words = {"type": "Ready", "status": "False", "message": f"{ESCAPE}[2J\x9b2J" + "long " * 40}
    eventually(lambda: stack.actions().get("kind", {}).get("status") == "True")
    eventually(lambda: ns.get("Widget", "w", f"{group}/v1"))
    ns.patch(
        "Widget",
        "w",
        {"status": {"conditions": [words]}},
        subresource="status",
        api_version=f"{group}/v1",
    )
    stack.because("NotHealthy", "long long")
    code, shown = plugin.on_terminal("wait", "app", "--timeout", "3s")
    assert code == 3 and f"{ESCAPE}[3A{ESCAPE}[J" in shown and f"{ESCAPE}[32m  ✓ kind" in shown
    plain = re.sub(rf"{ESCAPE}\[(\d+[Am]|J)", "", shown)
    assert not re.search("[\x1b\x9b\a]", plain) and max(map(len, plain.splitlines())) < 80

    assert not re.search(rf"{ESCAPE}\[\d+m", plugin.on_terminal("tree", "app", NO_COLOR="1")[1])
    plugin("history", "app")


def test_a_missing_right_comes_with_the_command_that_grants_it(ns, stack, plugin):
    ns.create(account("weak"))
    said = plugin.apply(config_map("a"), options=["--service-account", "weak"], code=1)

    ns.kubectl(*said.splitlines()[-1].split()[1:])
    await_right(ns, "weak", "patch", "configmaps")
    plugin("reconcile", "app")


def test_a_viewer_can_wait_and_is_told_what_it_may_not(cluster, ns, stack, plugin, tmp_path):
    stack.install(config_map("a"))
    outsider, token = new_tenant(cluster, f"{ns.name}-viewer")
    (tmp_path / "config").write_text(kubeconfig(cluster, token))
    assert 'cannot get resource "stacks"' in plugin("wait", "app", "--kubeconfig", "config", code=1)

    cluster.kubectl("apply", "-f", ROOT / "manifests/user-roles.yaml")
    ns.create(binding("view", "evenkeel-view", "tenant", outsider.name))
    eventually(lambda: "may not annotate" in plugin("wait", "app", "--kubeconfig", "config"))
    assert "└─ main  1 object healthy" in plugin("tree", "app", "--kubeconfig", "config")


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("wait absent", 1, "there is no Stack absent in the namespace"),
        ("diff absent", 2, "there is no Stack absent"),
        ("tree stackset/absent", 1, "there is no StackSet absent"),
        ("apply new -f nothing", 1, "nothing: No such file"),
        ("apply new -f broken", 1, "broken/a.yaml: line 2"),
        ("apply new -f empty", 1, "empty holds no objects"),
        ("apply two -f good.yaml", 1, "it has 2 actions"),
        ("wait two --context other", 1, 'no context "other"'),
        ("aply app", 64, "did you mean apply?"),
        ("apply app", 64, "needs -f"),
        ("wait app --timeout soon", 64, "a duration"),
        ("history app -f x", 64, "unknown flag -f"),
        ("diff stackset/a", 64, "takes a Stack"),
        ("wait ../x", 64, "no name of a Stack"),
    ],
)
def test_a_mistake_gives_one_line(ns, idle_operator, plugin, tmp_path, arguments, code, words):
    write_folder(
        tmp_path, {"broken/a.yaml": "a: 1\n\tb: 2", "empty/notes": "", "good.yaml": config_map("a")}
    )
    Stack(ns, "two").apply(action("a", config_map("a")), action("b", config_map("b")))

    said = plugin(*arguments.split(), code=code)
    assert words in said and said.count("\n") == 1 and not source_secrets(ns)


def test_an_operator_that_is_not_running_or_not_installed(cluster, removable_crds, ns, plugin):
    plugin.environment |= timings_environment({"operatorSilence": "3s"})
    assert "the operator does not answer" in plugin.apply(config_map("a"), code=1)

    cluster.kubectl("delete", "-f", ROOT / "crds")
    eventually(lambda: "evenkeel is not installed" in plugin("wait", "app", code=1))


def test_help_completion_and_the_man_page(ns, idle_operator, plugin):
    def complete(*words):
        command = ["kubectl", "__complete", "evenkeel", *words]
        return run(*command, env=plugin.environment).splitlines()[:-1]

    manual = (ROOT / "docs/kubectl-evenkeel.1").read_text().replace("\\-", "-")
    commands = complete("")
    assert len(commands) == 11
    for name in commands:
        usage = plugin(name, "--help")
        assert f"Examples:\n  kubectl evenkeel {name} " in usage and name in manual
        assert all(flag in manual for flag in re.findall(r"--[-a-z]+", usage))

    Stack(ns, "shop").apply(action("a", config_map("a")))
    assert complete("tree", "-n", ns.name, "s") == ["shop"]
    assert complete("apply", "--d") == ["--dry-run"]


def test_published_folders_apply_as_they_stand(own_cluster, corpus, ns, operator, plugin):
    for name, folder in (("monitoring", "kube-prometheus"), ("podinfo", "podinfo-chart")):
        plugin("apply", name, "-f", corpus / folder, "--service-account", "deployer", "--no-wait")

    # There is no node, so they get as far as waiting for their Pods.
    for name in ("monitoring", "podinfo"):
        Stack(ns, name).because("NotHealthy", timeout=300)
    assert ns.get("Deployment", "podinfo")
    eventually(
        lambda: Scope(own_cluster, "monitoring").get(
            "Prometheus", "k8s", "monitoring.coreos.com/v1"
        )
    )


@pytest.mark.long
def test_a_dist_archive_installs_programs_that_work_outside_the_checkout(
    cluster, ns, idle_operator, tmp_path
):
    working = Repository(tmp_path / "working")
    leave_out = shutil.ignore_patterns(".git", "build", "build-*")
    shutil.copytree(ROOT, working.folder, ignore=leave_out, dirs_exist_ok=True)
    working.commit({})
    run("git", "clone", working.folder, tmp_path / "clone")
    run("meson", "setup", "build", cwd=tmp_path / "clone")
    run("meson", "dist", "-C", "build", "--no-tests", "--formats=gztar", cwd=tmp_path / "clone")
    run("tar", "-xf", next((tmp_path / "clone/build/meson-dist").glob("*.tar.gz")), cwd=tmp_path)
    source = next(tmp_path.glob("evenkeel-*"))
    run("meson", "setup", "build", "--buildtype=plain", f"--prefix={tmp_path}/usr", cwd=source)
    run("meson", "install", "-C", "build", cwd=source)
    run("rm", "-r", source, tmp_path / "clone")

    idle_operator.program = tmp_path / "usr/bin/evenkeel"
    idle_operator.start()
    plugin = Plugin(ns, write_folder(tmp_path, {"deploy/a.yaml": config_map("a")}))
    plugin.environment["PATH"] = f"{tmp_path}/usr/bin:{os.environ['PATH']}"
    plugin("apply", "app", "-f", "deploy", "--service-account", "deployer")
    assert (
        ns.get("ConfigMap", "a") and (tmp_path / "usr/share/man/man1/kubectl-evenkeel.1").exists()
    )


def test_rollback_refuses_a_revision_that_is_not_stored_any_more(stack, plugin):
    for version in "1234":
        stack.install(config_map("a"), version=version)

    oldest = stack.status["history"][-1]["digest"]
    assert "not stored any more" in plugin("rollback", "app", "--to", oldest, code=1)
    assert "pinnedDigest" not in stack.get()["spec"]


def test_wait_ends_at_a_repair_that_is_refused(ns, stack, plugin):
    stack.install(config_map("a"))
    stack.set(serviceAccountName="default")
    ns.delete("ConfigMap", "a")
    stack.because("Forbidden")

    assert "kubectl create rolebinding" in plugin("wait", "app", code=1)


def test_wait_ends_when_the_members_of_a_set_have_no_source(cluster, ns, operator, plugin):
    _, token = new_tenant(cluster, f"{ns.name}-far")
    ns.create(kubeconfig_secret("far", kubeconfig(cluster, token), {"role": "edge", "home": "x"}))
    StackSet(ns, "agent").apply(from_source({"configMap": {"name": "absent"}}))

    assert "ConfigMap absent" in plugin("wait", "stackset/agent", code=1)


def test_apply_names_the_quota_that_refuses_its_files(ns, operator, tmp_path):
    limit_secrets(ns, 0)
    plugin = Plugin(ns, write_folder(tmp_path, {"deploy/a.yaml": config_map("a")}))

    printed = plugin("apply", "app", "-f", "deploy", "--service-account", "deployer", code=1)
    assert "exceeded quota: few" in printed


def test_rollback_refuses_a_revision_that_a_quota_has_cost(ns, stack, plugin):
    limit_secrets(ns, 3)
    for version in "123":
        stack.install(config_map("a", x=version), version=version)

    oldest = stack.status["history"][-1]["digest"]
    assert "quota" in plugin("rollback", "app", "--to", oldest, code=1)
    assert "pinnedDigest" not in stack.get()["spec"]
