"""ConfigMaps and Secrets as sources, and what bad input leads to."""

import gzip
import json

import pytest
import yaml
from harness import ROOT, eventually
from harness.excess import EVERY_LIMIT, PAST_A_LIMIT, UNDER_A_CAP, megabytes
from harness.objects import account, b64, binding, config_map, manifest, role, service
from harness.stack import Stack, action, condition

BATCH = 256
GOOD = yaml.safe_dump(config_map("a", x="1"))


def from_config_map(**reference):
    return {"name": "main", "source": {"configMap": {"name": "source", **reference}}}


def put(ns, content):
    data = b64(content if isinstance(content, bytes) else content.encode())
    ns.apply(manifest("ConfigMap", "source", binaryData={"app.yaml": data}))


def test_every_key_is_read_plain_or_gzipped(ns, stack):
    packed = b64(gzip.compress(json.dumps(config_map("b")).encode()))
    ns.create(manifest("ConfigMap", "source", data={"a": GOOD}, binaryData={"b.gz": packed}))

    status = stack.apply(from_config_map()).ready()
    assert ns.get("ConfigMap", "a") and ns.get("ConfigMap", "b")
    assert status["completed"]["sources"][0]["digest"].startswith("sha256:")


def test_one_key_of_a_secret(ns, stack):
    ns.create(manifest("Secret", "source", stringData={"app": GOOD, "notes": "not a manifest"}))

    stack.apply({"name": "main", "source": {"secret": {"name": "source", "key": "app"}}}).ready()
    assert ns.data("a") == {"x": "1"}


def test_a_source_is_acted_on_when_it_appears_and_when_it_changes(ns, stack):
    stack.apply(from_config_map(key="app.yaml"))
    stack.because("SourceFailed", f"there is no ConfigMap source in the namespace {ns.name}")
    ns.apply(config_map("source", other=GOOD))
    stack.because("SourceFailed", "ConfigMap source has no key app.yaml")

    put(ns, GOOD)
    stack.ready()
    put(ns, GOOD.replace("'1'", "'2'"))
    eventually(lambda: ns.data("a") == {"x": "2"})


def test_a_comment_is_no_new_revision(ns, stack):
    put(ns, GOOD)
    before = stack.apply(from_config_map()).ready()

    put(ns, f"# a remark\n{GOOD}")
    after = stack.until(lambda s: s["desired"]["sources"] != before["desired"]["sources"])
    assert after["history"] == before["history"]


BAD_SOURCES = {
    "syntax": (lambda: f"{GOOD}---\nkind: [\n", ["key app.yaml: line 9"]),
    "tab": (lambda: "metadata:\n\tname: a\n", ["line 2", "a tab"]),
    "pasted": (lambda: "kind:\u00a0Pod\n", ["line 1", "no-break space"]),
    "template": (lambda: "name: {{ .Values.name }}\n", ["line 1", "template"]),
    "html": (lambda: "<html>404</html>\n", ["expected a Kubernetes object"]),
    "no kind": (lambda: "apiVersion: v1\nmetadata: {name: a}\n", ["line 1", "has no kind"]),
    "no name": (lambda: "apiVersion: v1\nkind: Pod\n", ["has no metadata.name"]),
    "path in name": (lambda: json.dumps(config_map("../x")), ["no valid name"]),
    "latin-1": (lambda: GOOD.encode() + b"# caf\xe9\n", ["line 7", "UTF-8"]),
    "latin-1 JSON": (
        lambda: json.dumps(config_map("a", x="café"), ensure_ascii=False).encode("latin-1"),
        ["line 1", "UTF-8"],
    ),
    "twice": (lambda: f"{GOOD}---\n{GOOD.replace('x:', 'z:')}", ["line 8", "also at", "line 1"]),
    "empty": (lambda: "# nothing\n", ["holds no objects", "allowEmpty"]),
    "cut off": (lambda: gzip.compress(GOOD.encode())[:-12], ["damaged or cut off"]),
    **{name: (make, [words]) for name, (make, words) in PAST_A_LIMIT.items()},
}


@pytest.mark.parametrize("case", BAD_SOURCES)
def test_a_bad_source_is_named_and_the_completed_revision_stays_maintained(ns, stack, case):
    content, words = BAD_SOURCES[case]
    put(ns, GOOD)
    stack.apply(from_config_map()).ready()
    uid = ns.uid("ConfigMap", "a")

    put(ns, content())
    stack.because("InvalidPayload", "action main", *words, timeout=120)
    assert ns.uid("ConfigMap", "a") == uid
    assert len(stack.history()) == 1
    assert condition(stack.status, "Available")["status"] == "True"

    ns.delete("ConfigMap", "a")
    eventually(lambda: ns.data("a") == {"x": "1"})


@pytest.mark.long
def test_every_limit_holds_under_a_memory_cap(ns, idle_operator):
    idle_operator.program = ROOT / "build/evenkeel"  # ASan's own memory would pass any cap
    idle_operator.wrapper = UNDER_A_CAP
    idle_operator.start()
    stack = Stack(ns).apply(from_config_map())

    for make, words in EVERY_LIMIT.values():
        put(ns, make())
        stack.because("InvalidPayload", words)
        put(ns, GOOD)
        stack.ready()


def test_large_payloads_take_turns_and_each_gets_its_answer(ns, operator):
    put(ns, megabytes(24) + gzip.compress(b"\n---\nkind: ["))
    stacks = [Stack(ns, f"large-{index}").apply(from_config_map()) for index in range(3)]

    for stack in stacks:
        stack.because("InvalidPayload", "line 27", timeout=120)


def test_allow_empty_prunes(ns, stack):
    stack.install(config_map("a"))
    stack.install(allowEmpty=True)

    eventually(lambda: not ns.get("ConfigMap", "a"))


def test_a_cycle_stalls_the_stack(ns, stack):
    stack.apply(action("a", config_map("a"), needs=["b"]), action("b", needs=["a"]))

    stack.because("InvalidSpec", "a needs b needs a", type="Stalled")
    assert not ns.get("ConfigMap", "a")


@pytest.mark.parametrize(
    ("wrong", "reason", "words"),
    [
        ({"kind": "ConfigMop"}, "UnknownKind", "no kind ConfigMop in v1"),
        ({"apiVersion": "example.com/v9"}, "UnknownKind", "no kind ConfigMap in example.com/v9"),
        ({"dta": {}}, "ApplyFailed", "ConfigMap/a: .dta: field not declared in schema"),
        ({"data": {"x": 1}}, "ApplyFailed", "ConfigMap/a: .data.x: expected string"),
    ],
)
def test_an_object_that_the_server_cannot_take_is_named_with_its_place(
    ns, stack, wrong, reason, words
):
    put(ns, "# one\n# two\n" + yaml.safe_dump({**config_map("a"), **wrong}))

    stack.apply(from_config_map())
    stack.because(reason, words, "(ConfigMap source, key app.yaml, line 3)")
    stack.delete()


def test_a_missing_right_is_named_and_granting_it_is_enough(ns, stack):
    ns.create(account("weak"))
    stack.apply(action("main", config_map("a")), serviceAccountName="weak")
    stack.because(
        "Forbidden", f"system:serviceaccount:{ns.name}:weak", "cannot patch", "configmaps"
    )

    ns.create(role("patcher", ["configmaps"], ["get", "patch"]))
    ns.create(binding("patcher", "patcher", "weak", ns.name, role_kind="Role"))
    who = f"system:serviceaccount:{ns.name}:weak" if ns.cluster.is_at_least(34) else "account"
    stack.because("Forbidden", who, 'cannot create resource "configmaps"')

    ns.apply(role("patcher", ["configmaps"]))
    stack.ready()


def test_managed_objects_are_only_ever_written_as_the_account(ns, proxy, stack):
    stack.install(service("a"))
    stack.install(service("b"))
    stack.delete()

    users = {h["Impersonate-User"] for line, h in proxy.requests if "/services/" in line}
    assert users == {f"system:serviceaccount:{ns.name}:deployer"}


def test_many_failures_keep_status_small_and_slow_no_other_stack(ns, operator, stack):
    operator.start("--workers", "1")
    refused = [config_map(f"c{index}", **{"no key": "x"}) for index in range(300)]
    stack.apply(action("main", *refused), onFailure={"retryDelay": "1h"})
    message = stack.because("ApplyFailed", "ConfigMap/c0:", "and 299 more")

    Stack(ns, "other").install(config_map("other"))
    assert condition(stack.status)["message"] == message
    assert len(json.dumps(stack.status)) < 4000


def test_retries_never_crowd_out_an_object_that_has_not_been_tried(ns, proxy, stack):
    failing = [config_map(f"failing-{index}") for index in range(2 * BATCH)]
    proxy.inject("^PATCH .*/configmaps/failing-", 500, times=10**6)
    stack.apply(action("main", *failing, config_map("last")))
    eventually(lambda: ns.get("ConfigMap", "last"))

    first_three_batches = proxy.seen("^PATCH .*/configmaps/")[: 3 * BATCH]
    assert len(set(first_three_batches)) == len(failing) + 1


MARKER = "hunter2-31337"


@pytest.mark.parametrize(
    "fields",
    [
        {"data": {"password": 31337}},
        {"data": {"password": MARKER}},
        {"data": {"password": [MARKER]}},
        {"stringData": {"password": {MARKER: MARKER}}},
        {"type": "kubernetes.io/dockerconfigjson", "stringData": {".dockerconfigjson": MARKER}},
        {"stringData": {"password": MARKER}},
    ],
)
@pytest.mark.parametrize("webhook", ["Secret"], indirect=True)
def test_no_value_of_a_secret_is_ever_shown(ns, operator, stack, webhook, fields):
    webhook.judge = lambda request: f"denied: {request['object']}"
    operator.start("--log-level", "debug")
    stack.apply(action("main", manifest("Secret", "login", **fields)))
    stack.until(lambda status: "Secret/login" in condition(status)["message"])
    eventually(lambda: any(event["type"] == "Warning" for event in stack.events()))

    shown = json.dumps(stack.status["conditions"] + stack.status.get("actions", []))
    shown += " ".join(event["message"] for event in stack.events())
    shown += " ".join(line for line in operator.log().splitlines() if "login" in line)
    assert "31337" not in shown and "hunter2" not in shown and b64(MARKER) not in shown
