"""The same jobs, through NATS to workers."""

import os
import shutil
import threading

import pytest
from harness import eventually
from harness.files import as_bytes, chart, run, tarball
from harness.nats import Nats, write_accounts
from harness.objects import config_map
from harness.servers import PASSWORD
from harness.stack import Stack, from_source

SHORT_ACK_WAIT = pytest.mark.timings(natsAckWait="5s")


@pytest.fixture
def nats(tmp_path, idle_operator):
    server = Nats(tmp_path, timings=idle_operator.timings)
    idle_operator.start("--nats-url", server.url)
    yield server
    server.close()


class Held:
    """A file whose download does not end until it is released."""

    def __init__(self, name):
        self.content = as_bytes(config_map(name))
        self.released = threading.Event()
        self.askers = 0

    def __call__(self, handler):
        self.askers += 1
        self.released.wait()
        handler.answer(200, self.content)


def start(ns, site, name):
    site.files[f"/{name}"] = held = Held(name)
    stack = Stack(ns, name).apply(from_source(site.source("http", f"/{name}")))
    eventually(lambda: held.askers)
    return stack, held


def test_two_workers_both_take_jobs_and_no_credential_rests_in_the_stream(ns, site, nats):
    workers = [nats.add_worker(), nats.add_worker()]
    started = [start(ns, site, name) for name in "ab"]

    assert all("took a job" in worker.log() for worker in workers)
    stored = b"".join(path.read_bytes() for path in nats.store.rglob("*") if path.is_file())
    assert b"evenkeel.tickets" in stored and PASSWORD.encode() not in stored
    for stack, held in started:
        held.released.set()
        stack.ready()


def test_jobs_and_results_may_be_larger_than_a_message_and_failures_come_back(ns, site, nats):
    nats.add_worker()
    values = {f"c{index}": os.urandom(300000).hex() for index in range(4)}
    site.files["/a"] = tarball({f"{k}.yaml": config_map(k, x=v) for k, v in values.items()})
    stack = Stack(ns).apply(from_source(site.source("http", "/a")))
    stack.ready()
    assert {name: ns.data(name)["x"] for name in values} == values

    site.files["/a"] = chart(a='{{ fail "on purpose" }}')
    stack.reconcile()
    stack.because("InvalidPayload", "on purpose")


@SHORT_ACK_WAIT
def test_a_worker_that_is_killed_in_a_job_loses_nothing(ns, site, nats):
    doomed = nats.add_worker()
    stack, held = start(ns, site, "a")
    nats.add_worker()

    doomed.kill()
    eventually(lambda: held.askers == 2)
    held.released.set()
    stack.ready()
    assert stack.events("SourceFailed") == []


@SHORT_ACK_WAIT
@pytest.mark.parametrize("storage", ["kept", "lost"])
def test_a_restart_of_nats_loses_nothing(ns, site, nats, storage):
    nats.add_worker()
    stack, held = start(ns, site, "a")
    site.files["/b"] = config_map("b")
    queued = Stack(ns, "b").apply(from_source(site.source("http", "/b")))
    queued.because("Resolving")

    nats.stop()
    if storage == "lost":
        shutil.rmtree(nats.store)
    nats.start()
    held.released.set()
    stack.ready(timeout=120)
    queued.ready(timeout=120)


@SHORT_ACK_WAIT
def test_with_no_server_or_no_worker_the_stack_says_so(ns, site, nats):
    site.files["/a"] = config_map("a")
    nats.stop()
    stack = Stack(ns).apply(from_source(site.source("http", "/a")))
    stack.because("SourceFailed", "NATS: cannot connect")

    nats.start()
    site.files["/a"] = held = Held("a")
    doomed = nats.add_worker()
    eventually(lambda: held.askers)
    doomed.kill()
    stack.because("SourceFailed", "no worker takes jobs")
    held.released.set()
    nats.add_worker()
    stack.ready()


def test_a_credentials_file_and_tls_with_a_client_certificate(
    cluster, ns, site, idle_operator, tmp_path
):
    settings, creds = write_accounts(tmp_path)
    key, certificate = tmp_path / "both.key", tmp_path / "both.crt"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=nats"
    make += " -addext subjectAltName=DNS:localhost"
    run(*make.split(), "-keyout", key, "-out", certificate)
    nats = Nats(
        tmp_path,
        "-c",
        settings,
        "--tlsverify",
        "--tlscert",
        certificate,
        "--tlskey",
        key,
        "--tlscacert",
        certificate,
    )
    site.files["/a"] = config_map("a")

    def options(ca, host="localhost"):
        access = ["--nats-creds", creds, "--nats-cert", certificate, "--nats-key", key]
        return ["--nats-url", f"tls://{host}:{nats.port}", "--nats-ca", ca, *access]

    try:
        nats.add_worker(*options(certificate))
        idle_operator.start(*options(cluster.ca))
        stack = Stack(ns).apply(from_source(site.source("http", "/a")))
        stack.because("SourceFailed", "NATS: cannot connect: SSL")
        idle_operator.start(*options(certificate, "127.0.0.1"))
        stack.reconcile()
        stack.because("SourceFailed", "NATS: cannot connect: SSL")
        idle_operator.start(*options(certificate))
        stack.ready()
    finally:
        nats.close()
