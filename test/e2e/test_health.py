"""Health as the real controllers report it. The rules themselves have unit tests."""

from harness import eventually
from harness.objects import (
    claim,
    config_map,
    definition,
    deployment,
    job,
    manifest,
    pod_template,
    service,
    widget,
    workload,
)
from harness.stack import action


def test_what_waits_on_purpose_is_healthy(ns, stack):
    lazy = {"provisioner": "example.com/none", "volumeBindingMode": "WaitForFirstConsumer"}
    on_delete = {"updateStrategy": {"type": "OnDelete"}}

    status = stack.install(
        manifest("StorageClass", ns.name, **lazy),
        claim("lazy", storageClassName=ns.name),
        workload("StatefulSet", "set", "slow", **on_delete),
        workload("DaemonSet", "daemon", "slow", **on_delete),
        deployment("paused", "slow", paused=True),
        deployment("none", "slow", replicas=0),
        job("suspended", suspend=True),
        service("balancer", type="LoadBalancer"),
    ).status
    assert status["actions"][0]["message"] == "8 objects healthy"


def test_a_claim_that_nothing_will_bind_is_not_healthy(stack):
    stack.apply(action("main", claim("data", storageClassName="absent"), timeout="2s"))
    stack.because("TimedOut", "PersistentVolumeClaim/data: not bound")


def test_a_failed_pod_is_not_healthy(stack, pods):
    pod = pod_template("p", "fails", restartPolicy="Never")
    stack.apply(action("main", manifest("Pod", "p", **pod))).because("Failed", "Pod/p")


def test_a_progress_deadline_fails_without_waiting_for_the_timeout(stack, pods):
    stack.install(deployment("d"))

    stuck = deployment("d", "missing", progressDeadlineSeconds=2)
    stack.apply(action("main", stuck, timeout="1h"))
    stack.because("RolledBack", "Deployment/d: ProgressDeadlineExceeded")


def test_a_custom_resource_is_judged_by_its_own_generation(ns, group, stack):
    def report(generation):
        status = {"observedGeneration": generation}
        status["conditions"] = [{"type": "Ready", "status": "True"}]
        ns.patch("Widget", "w", {"status": status}, subresource="status", api_version=f"{group}/v1")

    stack.install(definition(group, status=True), widget(group, "w", size="1"))  # by silence
    report(1)

    stack.apply(action("main", definition(group, status=True), widget(group, "w", size="2")))
    stack.because("NotHealthy", "Widget/w: its controller has not seen the latest change")
    report(2)
    stack.ready()


def test_a_silent_controller_gets_time_to_speak(ns, group, stack):
    main = action("main", definition(group, status=True), widget(group, "w"))
    stack.apply(main, action("next", config_map("a"), needs=["main"]))

    eventually(lambda: ns.get("ConfigMap", "a"))
    created = [ns.get("Widget", "w", f"{group}/v1"), ns.get("ConfigMap", "a")]
    assert created[0]["metadata"]["creationTimestamp"] < created[1]["metadata"]["creationTimestamp"]
