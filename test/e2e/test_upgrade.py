"""The released operator stores state, and this build takes over from it.

An upgrade must change no object and no digest: either would restart workloads, run migrations
again, or void an approval, in every Stack at once."""

import fcntl
import os
import shutil
from pathlib import Path

import pytest
import yaml
from harness import ROOT, eventually
from harness.files import chart, run
from harness.fleet import StackSet, kubeconfig, kubeconfig_secret, new_tenant
from harness.objects import (
    account,
    b64,
    claim,
    config_map,
    definition,
    deployment,
    job,
    manifest,
    service,
    widget,
)
from harness.operator import Operator
from harness.stack import Stack, action, from_source

RELEASE = "20ed0fad39a604e7b73d7e151a7030fe75f1d958"  # 0.1.0
NO_RETRY = {"retryDelay": "1h"}
KINDS = "configmaps,secrets,serviceaccounts,services,persistentvolumeclaims,deployments,jobs"

GENERATED = """
{{- $authority := genCA "demo" 365 }}
apiVersion: v1
kind: Secret
metadata: {name: generated}
stringData:
  password: {{ randAlphaNum 20 | quote }}
  ca.crt: {{ $authority.Cert | quote }}
  user: {{ .Values.user }}
"""

# Forms that a reader or a normalizer could come to treat differently.
IRREGULAR = """
apiVersion: apps/v1
kind: Deployment
metadata:
  name: irregular
  creationTimestamp: null
  labels:
spec:
  replicas: 0
  selector: {matchLabels: &labels {app: irregular}}
  template:
    metadata: {labels: *labels}
    spec:
      tolerations: [{key: a, operator: Exists}]
      volumes: [{name: v, secret: {secretName: generated, defaultMode: 0644}}]
      containers:
      - name: main
        image: runs
        env: []
        args: ["caf\\u00e9", "1e3"]
        resources:
status: {}
"""


@pytest.fixture(scope="session")
def release():
    """The release's source tree, with its programs in build/. It is built once on a machine."""
    usual = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "evenkeel"
    releases = Path(os.environ.get("EVENKEEL_CACHE", usual)) / "releases"
    tree, partial = releases / RELEASE, releases / f"{RELEASE}.partial"
    releases.mkdir(parents=True, exist_ok=True)
    with open(releases / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not tree.exists():
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            # A shallow clone lacks the commit: git fetch --unshallow.
            run("git", "-C", ROOT, "archive", "--output", partial / "source.tar", RELEASE)
            run("tar", "-xf", "source.tar", cwd=partial)
            run("meson", "setup", "--buildtype=plain", "build", cwd=partial)
            run("ninja", "-C", "build", "evenkeel", "evenkeel-render", cwd=partial)
            partial.rename(tree)
    return tree


def hook(name, events):
    wanted = job(name)
    wanted["metadata"]["annotations"] = {"helm.sh/hook": events}
    return wanted


def install_chart(ns):
    rolling = deployment("rolling")
    rolling["spec"]["template"]["metadata"]["annotations"] = {"roll": "{{ randAlpha 9 }}"}
    package = chart(
        generated=GENERATED,
        rolling=rolling,
        facts=config_map("facts", upgrade="{{ .Release.IsUpgrade }}!"),
        migrate=hook("migrate", "pre-install,pre-upgrade"),
        greet=hook("greet", "post-install"),
    )
    ns.create(manifest("ConfigMap", "chart", binaryData={"demo.tgz": b64(package)}))
    stack = Stack(ns, "chart")
    for user in ("first", "second"):
        source = from_source({"configMap": {"name": "chart"}}, helm={"values": {"user": user}})
        stack.apply(source).ready()
    return stack


def install_manifests(ns, group):
    puller = account("puller") | {"imagePullSecrets": [{"name": "ours"}]}
    others = [puller, service("s"), claim("data"), definition(group), widget(group, "w", size="1")]
    ns.create(config_map("files", irregular=IRREGULAR, others=yaml.safe_dump_all(others)))
    stack = Stack(ns, "manifests").apply(from_source({"configMap": {"name": "files"}}, wait=False))
    stack.ready()
    return stack


def roll_back(ns):
    stack = Stack(ns, "rolled-back").install(config_map("restored", x="1"), version="1")
    bad = action("main", config_map("restored", x="2"), job("doomed", "fails"))
    stack.apply(bad, version="2", onFailure=NO_RETRY).because("RolledBack")
    return stack


def pin(ns):
    stack = Stack(ns, "pinned")
    for version in "12":
        stack.install(config_map("pinned", x=version), version=version)
    stack.set(pinnedDigest=stack.status["history"][-1]["digest"]).ready("1")
    return stack


def await_approval(ns):
    stack = Stack(ns, "unapproved").apply(action("main", config_map("gated")), requireApproval=True)
    stack.because("AwaitingApproval")
    return stack


def begin_update(ns, pods):
    stack = Stack(ns, "updating").install(config_map("late", x="1"), config_map("dropped"))
    stack.apply(
        action("first", job("finished")),
        action("second", job("working", "runs"), needs=["first"]),
        action("third", config_map("late", x="2"), needs=["second"]),
        version="2",
    ).because("NotHealthy", "Job/working")
    eventually(lambda: pods.runs_of("working"))
    return stack


def install_fleet(ns):
    home, token = new_tenant(ns.cluster, f"{ns.name}-edge")
    labels = {"role": "edge", "home": home.name}
    ns.create(kubeconfig_secret("edge", kubeconfig(ns.cluster, token), labels))
    fleet = StackSet(ns, "fleet").apply(action("main", config_map("remote", x="1")))
    fleet.because("Ready")
    return fleet


def versions_of_objects(cluster, group):
    """Controllers write the status of some kinds, so for those the generation has to tell."""
    query = ["--all-namespaces", "--selector=evenkeel.dev/stack", "--output=yaml"]
    kinds = f"{KINDS},customresourcedefinitions,widgets.{group}"
    found = yaml.safe_load(cluster.kubectl("get", kinds, *query).stdout)["items"]
    return {
        f"{item['kind']}/{metadata['name']}": (
            metadata["uid"],
            metadata.get("generation") or metadata["resourceVersion"],
        )
        for item in found
        for metadata in [item["metadata"]]
    }


def record_of(stack):
    found = stack.get()
    status = found["status"]
    return {
        "identity": (found["metadata"]["uid"], found["metadata"]["generation"]),
        "digests": [status.get(part, {}).get("digest") for part in ("desired", "completed")],
        "history": status.get("history"),
        "conditions": {c["type"]: (c["status"], c["reason"]) for c in status["conditions"]},
        "repairs": status.get("drift", {}).get("repairs", 0),
    }


def await_verification(proxy, stacks, paths):
    for _ in range(2):  # the second begins only after the first has been answered
        proxy.requests.clear()
        for stack in stacks:
            stack.annotate("reconcile", os.urandom(4).hex())
        eventually(lambda: all(proxy.seen(f"^PATCH .*/{path}") for path in paths))


@pytest.mark.long
def test_an_upgrade_changes_no_object_and_no_digest(
    release, own_cluster, ns, group, pods, proxy, operator, tmp_path
):
    def install_crds(tree):
        own_cluster.kubectl("apply", "--server-side", "-f", tree / "crds")

    operator.stop()
    install_crds(release)
    released = Operator(own_cluster.kubeconfig, tmp_path / "released.log")
    released.program = release / "build/evenkeel"
    released.start()
    try:
        settled = [install_chart(ns), install_manifests(ns, group), pin(ns)]
        rolled_back, unapproved, fleet = roll_back(ns), await_approval(ns), install_fleet(ns)
        updating = begin_update(ns, pods)
    finally:
        released.stop()

    stacks = [*settled, rolled_back, unapproved, fleet.member("edge"), updating]
    records = [record_of(stack) for stack in stacks]
    objects = versions_of_objects(own_cluster, group)
    runs = dict(pods.seen)
    assert {"Secret/generated", "Job/migrate", "ConfigMap/remote", "Widget/w"} <= objects.keys()

    install_crds(ROOT)
    operator.start()
    for stack in stacks:
        stack.refresh()
    paths = ["secrets/generated", "deployments/irregular", "widgets/w", "configmaps/pinned"]
    await_verification(proxy, settled, paths)
    for stack, record in zip(stacks, records, strict=True):
        stack.because(record["conditions"]["Ready"][1])
        assert record_of(stack) == record, stack.name
    assert versions_of_objects(own_cluster, group) == objects
    fleet.because("Ready")

    pods.report("working", "succeeds")
    assert updating.ready("2")["completed"]["digest"] == records[-1]["digests"][0]
    eventually(lambda: not ns.get("ConfigMap", "dropped"))
    assert ns.data("late") == {"x": "2"}

    unapproved.annotate("approved", records[stacks.index(unapproved)]["digests"][0])
    unapproved.ready()

    after = versions_of_objects(own_cluster, group)
    changed = {name for name in objects | after if objects.get(name) != after.get(name)}
    assert changed == {"ConfigMap/late", "ConfigMap/dropped", "ConfigMap/gated"}
    assert pods.seen == runs
