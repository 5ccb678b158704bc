"""Probes, metrics and the alert rules."""

import re
import socket
import subprocess

import pytest
from harness import BUILD, ROOT, eventually
from harness.objects import config_map, deployment
from harness.proxy import write_kubeconfig
from harness.stack import Stack, action


def test_the_metrics_follow_a_stack_and_pass_promtool(ns, idle_operator):
    idle_operator.start_listening()
    stack = Stack(ns).install(config_map("a"))
    ns.delete("ConfigMap", "a")
    stack.event("Repaired")
    stack.apply(action("main", deployment("d"), timeout="1s")).because("RolledBack")

    text = idle_operator.fetch("/metrics")[1]
    labels = f'stack_namespace="{ns.name}",stack="app"'
    for line in [
        f'evenkeel_stack_mode{{{labels},mode="Reconciling"}} 1',
        f"evenkeel_stack_ready{{{labels}}} 0",
        f"evenkeel_repairs_total{{{labels}}} 1",
        f"evenkeel_rollbacks_total{{{labels}}} 1",
        "evenkeel_repair_duration_seconds_count 1",
        'controller_runtime_max_concurrent_reconciles{controller="stack"} 4',
    ]:
        assert line in text.splitlines()
    assert text.count("evenkeel_stack_mode{") == 1
    assert re.search(r'^rest_client_requests_total{code="201",host=.*"PATCH"} [1-9]', text, re.M)
    assert re.search(r'^workqueue_adds_total{controller="stack",name="stack"} [1-9]', text, re.M)
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)

    documented = (ROOT / "docs/monitoring.md").read_text()
    names = set(
        re.findall(
            r"`((?:evenkeel(?!_stackset)|workqueue|controller|rest|process)_\w+)`", documented
        )
    )
    assert set(re.findall(r"# TYPE (\S+)", text)) == names

    stack.delete()
    eventually(lambda: labels not in idle_operator.fetch("/metrics")[1])


def test_it_is_alive_but_not_ready_without_an_api_server(cluster, idle_operator, relay, tmp_path):
    relay.refusing = True
    idle_operator.kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", cluster, relay.port)
    idle_operator.start_listening()
    assert idle_operator.fetch("/healthz") == (200, "ok\n")
    assert idle_operator.fetch("/readyz")[0] == 503 and idle_operator.fetch("/other")[0] == 404

    relay.refusing = False
    eventually(lambda: idle_operator.fetch("/readyz")[0] == 200)


def test_garbage_and_idle_connections_do_not_stop_the_server(idle_operator):
    idle_operator.start_listening()
    address = ("127.0.0.1", idle_operator.port)
    idle = [socket.create_connection(address) for _ in range(300)]
    upgrade = b"Connection: upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Key: eA==\r\n"
    for garbage in (b"\0" * 9000, b"GET /metrics HTTP/1.1\r\n\r\n", b"POST / HTTP/1.1\r\n\r\n"):
        for text in (garbage, garbage[:-2] + upgrade + b"\r\n"):
            with socket.create_connection(address) as connection:
                connection.sendall(text)

    assert idle_operator.fetch("/healthz")[0] == 200
    for connection in idle:
        connection.close()


@pytest.mark.parametrize(("address", "words"), [("8080", "ADDRESS:PORT"), (None, "already in use")])
def test_an_address_that_cannot_be_had_is_named(cluster, address, words):
    address = address or f"127.0.0.1:{cluster.port}"
    command = [BUILD / "evenkeel", "--kubeconfig", cluster.kubeconfig, "--listen", address]
    run = subprocess.run(command, capture_output=True, text=True, timeout=60)

    assert run.returncode == 1 and f"cannot listen on {address}" in run.stderr
    assert words in run.stderr


def test_the_alert_rules():
    subprocess.run(["promtool", "test", "rules", ROOT / "test/e2e/alerts_test.yaml"], check=True)
