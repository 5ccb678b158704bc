"""Charts: values, capabilities, hooks, generated values, and taking over from helm install."""

import json

import pytest
import yaml
from harness import eventually
from harness.files import chart, run
from harness.objects import b64, config_map, definition, deployment, job, manifest, owner_of, widget
from harness.stack import action, from_source

PASSWORD = """
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: {{ randAlphaNum 20 | quote }}, user: {{ .Values.user | default "a" }}}
"""


@pytest.fixture
def install(ns, stack):
    def apply(package, *before, spec=None, **helm):
        ns.apply(manifest("ConfigMap", "chart", binaryData={"demo.tgz": b64(package)}))
        main = from_source({"configMap": {"name": "chart"}}, helm=helm)
        return stack.apply(*before, main, **(spec or {}))

    return apply


def hook(wanted, events, weight=0):
    marks = {"helm.sh/hook": events, "helm.sh/hook-weight": str(weight)}
    return {**wanted, "metadata": {**wanted["metadata"], "annotations": marks}}


def login(ns):
    return ns.get("Secret", "login")["data"]


def test_later_values_win_and_a_change_to_one_is_acted_on(ns, stack, install):
    template = config_map("a", **{key: f"{{{{ .Values.{key} }}}}" for key in "abcd"})
    package = chart(a=template, extra={"values.yaml": dict.fromkeys("abcd", "chart")})
    ns.create(config_map("base", **{"values.yaml": "\ufeffb: map\r\nc: map\r\nd: map"}))
    layers = [
        {"kind": "ConfigMap", "name": "base"},
        {"kind": "Secret", "name": "s", "valuesKey": "k"},
    ]

    install(package, valuesFrom=layers, values={"d": "inline"}).because(
        "SourceFailed", "no Secret s"
    )
    ns.create(manifest("Secret", "s", stringData={"k": "c: secret\nd: secret"}))
    stack.ready()
    assert ns.data("a") == {"a": "chart", "b": "map", "c": "secret", "d": "inline"}

    ns.patch("Secret", "s", {"stringData": {"k": "c: changed"}})
    eventually(lambda: ns.data("a")["c"] == "changed")


def test_a_chart_sees_the_cluster_and_its_crds_are_included(cluster, ns, group, stack, install):
    facts = config_map(
        "a",
        version="{{ .Capabilities.KubeVersion.Version }}",
        stacks='{{ .Capabilities.APIVersions.Has "evenkeel.dev/v1/Stack" }}',
        release="{{ .Release.Namespace }}/{{ .Release.Name }} {{ .Release.IsUpgrade }}",
        lookup='{{ lookup "v1" "Namespace" "" "default" | len }}',
    )
    package = chart(
        a=yaml.safe_dump(facts, width=200),
        w=widget(group, "w"),
        extra={"crds/w.yaml": definition(group)},
    )
    install(package).ready()
    version = cluster.request("GET", "/version")["gitVersion"]
    assert ns.data("a") == {
        "version": version.split("+")[0],
        "stacks": "true",
        "release": f"{ns.name}/app false",
        "lookup": "0",
    }
    assert ns.get("Widget", "w", f"{group}/v1")

    install(package, action("other", config_map("b"))).ready()
    assert ns.data("a")["release"].endswith("false")
    install(package, values={"new": 1}).ready()
    assert ns.data("a")["release"].endswith("true")


def test_a_random_password_stays_through_intervals_restarts_values_and_lost_state(
    ns, operator, stack, install
):
    restarting = deployment("d", replicas=0)
    restarting["spec"]["template"]["metadata"]["annotations"] = {"roll": "{{ randAlpha 9 }}"}
    package = chart(login=PASSWORD, d=restarting)

    def roll():
        return ns.get("Deployment", "d")["spec"]["template"]["metadata"]["annotations"]["roll"]

    install(package, spec={"interval": "1s"}).ready()
    first, rolled = login(ns), roll()
    operator.start()
    stack.reconcile()
    assert len(stack.ready()["history"]) == 1 and (login(ns), roll()) == (first, rolled)

    install(package, values={"user": "b"}).ready()
    assert login(ns) == {**first, "user": b64("b")} and roll() != rolled

    operator.stop()
    for name in stack.state_secrets():
        ns.delete("Secret", name)
    operator.start()
    install(package, values={"user": "c"}).ready()
    assert login(ns) == {**first, "user": b64("c")}


def test_a_render_that_awaits_approval_keeps_its_digest_across_a_restart(
    ns, operator, stack, install
):
    install(chart(login=PASSWORD), spec={"requireApproval": True}).because("AwaitingApproval")
    digest = stack.status["desired"]["digest"]

    operator.start()
    stack.annotate("approved", digest)
    assert stack.ready()["completed"]["digest"] == digest


def test_hooks_run_in_order_and_once_for_each_new_render(ns, pods, operator, stack, install):
    pod = manifest(
        "Pod",
        "notify",
        metadata={"labels": {"app": "notify"}},
        spec={"containers": [{"name": "main", "image": "succeeds"}]},
    )
    package = chart(
        a=config_map("a", x="{{ .Values.x }}"),
        key=hook(config_map("key"), "pre-install", -9),
        first=hook(job("first", "slow"), "pre-install", -1),
        migrate=hook(job("migrate"), "pre-install, pre-upgrade", 10),
        notify=hook(pod, "post-upgrade"),
        test=hook(job("test"), "test"),
        cleanup=hook(job("cleanup"), "pre-delete,post-rollback"),
    )
    install(package, values={"x": "1"}).because("NotHealthy", "Job/first")
    assert (
        ns.get("ConfigMap", "key") and not ns.get("Job", "migrate") and not ns.get("ConfigMap", "a")
    )
    stack.event("HooksLeftOut", "the chart has 2")
    eventually(lambda: pods.runs_of("first"))
    pods.report("first", "succeeds")
    stack.ready()

    operator.start()
    install(package, action("other", config_map("b")), values={"x": "1"}).ready()
    assert [pods.runs_of(name) for name in ("first", "migrate", "notify")] == [1, 1, 0]

    install(package, values={"x": "2"}).ready()
    assert [pods.runs_of(name) for name in ("first", "migrate", "notify", "test")] == [1, 2, 1, 0]
    assert ns.get("ConfigMap", "key")


def test_a_release_of_helm_install_is_taken_over_with_no_pod_restarted(
    cluster, ns, pods, stack, install, tmp_path
):
    kept = manifest(
        "ConfigMap", "kept", metadata={"annotations": {"helm.sh/resource-policy": "keep"}}
    )
    package = chart(
        login=PASSWORD, d=deployment("d"), kept=kept, once=hook(job("once"), "post-install")
    )
    (tmp_path / "demo.tgz").write_bytes(package)
    run(
        "helm",
        "--kubeconfig",
        cluster.kubeconfig,
        "-n",
        ns.name,
        "install",
        "shop",
        tmp_path / "demo.tgz",
    )
    password = login(ns)
    eventually(lambda: pods.runs_of("d"))

    install(package).because("NotOwned", "the Helm release shop")
    install(package, releaseName="shop").ready()
    assert login(ns) == password and owner_of(ns.get("Deployment", "d")) == f"{ns.name}/app"
    assert (pods.runs_of("d"), pods.runs_of("once")) == (1, 1)

    stack.delete()
    assert ns.get("ConfigMap", "kept") and not ns.get("Secret", "login")


@pytest.mark.parametrize(
    ("template", "values", "words"),
    [
        (
            '{{ fail (printf "bad %s %s" .Values.p (b64enc .Values.p)) }}',
            "p: hunter2marker",
            "bad *** ***",
        ),
        ("", "p: [hunter2marker", "Secret s, key values.yaml: line 2"),
    ],
)
def test_an_error_quotes_no_value_from_a_secret(ns, install, template, values, words):
    ns.create(manifest("Secret", "s", stringData={"values.yaml": values}))

    stack = install(chart(a=template), valuesFrom=[{"kind": "Secret", "name": "s"}])
    assert "hunter2" not in stack.because("InvalidPayload", words)


def test_helm_has_no_network_and_limited_memory(site, install):
    site.login = None
    schema = json.dumps({"$ref": f"{site.url}/schema.json"})
    install(chart(a=config_map("a"), extra={"values.schema.json": schema})).because(
        "InvalidPayload", "permission denied"
    )
    assert site.requests == []

    install(chart(a='{{ repeat 2000000000 "x" }}')).because("InvalidPayload", "768 MiB of memory")


def test_helm_reads_no_file_outside_its_job(install, tmp_path):
    (tmp_path / "schema.json").write_text("{}")
    schema = json.dumps({"$ref": f"file://{tmp_path}/schema.json"})

    install(chart(a=config_map("a"), extra={"values.schema.json": schema})).because(
        "InvalidPayload", "permission denied"
    )


def test_helm_settings_on_what_is_no_chart(stack):
    stack.apply(action("main", config_map("a"), helm={"values": {}}))

    stack.because("InvalidPayload", "there is no Chart.yaml")
