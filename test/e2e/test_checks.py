"""Checks on objects. Those that need a running Pod are in test/node."""

import pytest
from harness import eventually
from harness.cluster import ApiError
from harness.objects import account, config_map, definition, deployment, widget
from harness.stack import Stack, action
from harness.workloads import exec_check


def on(kind, name, api_version="v1", **how):
    return {"object": {"apiVersion": api_version, "kind": kind, "name": name}, **how}


def selecting(selector):
    return {"exec": {"selector": selector, "command": ["true"]}}


def gate(*checks, **fields):
    return {"name": "gate", "checks": list(checks), **fields}


def test_an_action_of_checks_alone_holds_back_those_that_need_it(ns, stack):
    check = on("ConfigMap", "flag", path="/data/count", equals=3)
    stack.apply(gate(check), action("main", config_map("a"), needs=["gate"]))
    stack.because("CheckFailed", "action gate: check ConfigMap/flag: it does not exist")

    ns.create(config_map("flag", count="2"))
    stack.because("CheckFailed", "/data/count is 2, not 3")
    assert not ns.get("ConfigMap", "a")

    ns.patch("ConfigMap", "flag", {"data": {"count": "3"}})
    stack.ready()
    assert ns.get("ConfigMap", "a") and stack.actions()["gate"]["message"] == "1 check passed"


def test_a_stack_can_wait_for_another_and_for_the_kind_that_it_brings(ns, group, stack):
    stack.install(config_map("a"), version="1")
    check = on("Stack", "base", "evenkeel.dev/v1")
    stack.apply(gate(check), action("main", widget(group, "w"), needs=["gate"]), version="2")
    stack.because("CheckFailed", "Stack/base")

    Stack(ns, "base").install(definition(group))
    stack.ready("2")


def test_a_check_on_its_own_object_replaces_the_built_in_rule(ns, stack):
    check = on("Deployment", "d", "apps/v1", condition="Progressing")

    stack.apply(action("main", deployment("d"), checks=[check])).ready()
    assert not ns.get("Deployment", "d")["status"].get("availableReplicas")


def test_a_condition_about_an_earlier_generation_does_not_count(ns, group, stack):
    def report(generation):
        synced = {"type": "Synced", "status": "True", "observedGeneration": generation}
        patch = {"status": {"conditions": [synced]}}
        ns.patch("Widget", "w", patch, subresource="status", api_version=f"{group}/v1")

    def revision(size):
        inside = {"apiVersion": f"{group}/v1", "kind": "Widget", "name": "w", "condition": "Synced"}
        objects = definition(group, status=True), widget(group, "w", size=size)
        return stack.apply(action("main", *objects, checks=[{"object": inside}]), version=size)

    revision("1").because("CheckFailed", "it has no condition Synced")
    report(1)
    stack.ready("1")
    revision("2").because("CheckFailed", "has not seen the latest change")
    report(2)
    stack.ready("2")


def test_a_resource_that_comes_late_gets_its_time_to_speak_too(ns, group, proxy, stack):
    stack.apply(
        action("kind", definition(group, status=True)),
        gate(on("Widget", "w", f"{group}/v1"), needs=["kind"]),
    )
    eventually(lambda: len(proxy.seen("^GET .*/widgets/w$")) >= 6)

    ns.create(widget(group, "w"))
    stack.because("CheckFailed", "has not reported on it yet")
    stack.ready()


def test_a_check_that_never_passes_rolls_the_update_back(ns, stack):
    stack.install(config_map("a", x="1"), version="1")
    check = on("ConfigMap", "a", path="/data/x", equals="1")

    stack.apply(action("main", config_map("a", x="2"), checks=[check], timeout="3s"), version="2")
    stack.because("RolledBack", "check ConfigMap/a: /data/x is 2, not 1 (timed out after 3s)")
    assert ns.data("a") == {"x": "1"}


def test_checks_are_repeated_at_the_interval_and_leave_the_stack_at_rest(
    ns, proxy, operator, stack
):
    ns.create(config_map("flag"))
    stack.apply(gate(on("ConfigMap", "flag")), interval="1s").ready()
    version = ns.version("Stack", "app")

    operator.start()
    proxy.requests.clear()
    eventually(lambda: len(proxy.seen("configmaps/flag")) >= 3)
    assert ns.version("Stack", "app") == version

    ns.delete("ConfigMap", "flag")
    stack.because("CheckFailed")
    ns.create(config_map("flag"))
    stack.ready()
    assert len(stack.history()) == 1


def test_a_check_without_the_right_is_unknown(ns, stack):
    ns.create(account("nobody"))

    stack.apply(gate(on("Secret", "key")), serviceAccountName="nobody")
    stack.because("CheckUnknown", ':nobody" cannot get resource "secrets"')
    assert stack.actions()["gate"]["status"] == "Unknown"


@pytest.mark.parametrize("selector", ["app=db", {"app": "db"}, {"matchLabels": {"app": "db"}}])
def test_the_forms_of_a_selector(stack, selector):
    stack.apply(gate({"exec": {"selector": selector, "command": ["true"]}}))

    stack.because("CheckUnknown", "exec in app=db: no running Pod matches")


@pytest.mark.parametrize(
    ("check", "words"),
    [
        (on("ConfigMap", "a", path="/data"), "path and equals go together"),
        (on("ConfigMap", "a", path="/data", equals={}), "a string, a number or a boolean"),
        (on("ConfigMap", ".."), "a valid name"),
        ({"exec": {"selector": {}, "command": ["true"]}}, "at least one label"),
        ({"exec": {"selector": {"a": "b", "c": 1}, "command": ["x"]}}, "c must be a string"),
        (selecting(" "), "at least one label"),
        (selecting({"matchLabels": {"a": "b"}, "matchExpression": []}), "only matchLabels and"),
        (selecting({"matchExpressions": [{"key": "a", "operator": "in"}]}), "the operator In,"),
        (
            selecting({"matchExpressions": [{"key": "a", "operator": "In", "values": "b"}]}),
            "a list",
        ),
        (exec_check("db", "&" * 500), "passes the limit of 1200 bytes"),
    ],
)
def test_an_invalid_check_stalls_the_stack(stack, check, words):
    stack.apply(gate(check)).because("InvalidSpec", "gate: checks[0]", words, type="Stalled")


def test_the_schema_refuses_what_it_can(ns):
    for wrong in ({"name": "empty"}, gate({}), gate({**on("Pod", "a"), **exec_check("a", "b")})):
        with pytest.raises(ApiError, match="422"):
            Stack(ns).apply(wrong)


def test_a_check_is_made_again_when_its_object_has_been_repaired(ns, stack):
    check = on("ConfigMap", "a", path="/data/filled", equals="yes")
    stack.apply(action("main", config_map("a"), checks=[check])).because("CheckFailed")
    ns.patch("ConfigMap", "a", {"data": {"filled": "yes"}})
    stack.ready()

    ns.delete("ConfigMap", "a")
    stack.because("CheckFailed", "/data/filled")
