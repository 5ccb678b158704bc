"""Kubeconfigs, credentials, TLS and the command line."""

import json
import subprocess
import sys

import pytest
import yaml
from harness import BUILD, eventually
from harness.objects import account, b64, binding, config_map, deployment
from harness.proxy import write_kubeconfig
from harness.stack import Stack, action, await_right
from harness.workloads import exec_check


@pytest.fixture
def connect(cluster, idle_operator, tmp_path):
    def start(user=None, port=cluster.port, **settings):
        path = write_kubeconfig(tmp_path / "kubeconfig", cluster, port, user, **settings)
        idle_operator.start(kubeconfig=path)

    return start


def openssl(directory, *arguments):
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes".split()
    command += ["-keyout", "made.key", "-out", "made.crt", *arguments]
    subprocess.run(command, cwd=directory, check=True, capture_output=True)
    return directory / "made.crt", directory / "made.key"


@pytest.fixture
def certificate(cluster, tmp_path):
    issuer = ["-CA", cluster.ca, "-CAkey", cluster.directory / "ca.key"]
    return openssl(tmp_path, "-subj", "/O=system:masters/CN=evenkeel", *issuer)


def assert_it_works(ns):
    Stack(ns).install(config_map("a"))
    assert ns.get("ConfigMap", "a")


def test_inline_certificates_as_kind_and_k3s_write_them(cluster, ns, connect, certificate):
    crt, key = (b64(path.read_bytes()) for path in certificate)
    ca = {"certificate-authority": None, "certificate-authority-data": b64(cluster.ca.read_bytes())}
    connect({"client-certificate-data": crt, "client-key-data": key}, **ca)
    assert_it_works(ns)


def test_certificate_files_relative_to_the_kubeconfig(ns, connect, certificate):
    connect({"client-certificate": "made.crt", "client-key": "made.key"})
    assert_it_works(ns)


def test_several_files_and_a_context(cluster, ns, idle_operator, tmp_path):
    whole = yaml.safe_load(cluster.kubeconfig.read_text())
    first = {"current-context": "other", "users": whole["users"], "contexts": whole["contexts"]}
    second = {"clusters": whole["clusters"], "users": [{"name": "admin", "user": {"token": "no"}}]}
    (tmp_path / "first").write_text(yaml.safe_dump(first).replace("\n", "\r\n"))
    (tmp_path / "second").write_text(json.dumps(second))

    paths = ":".join(str(tmp_path / name) for name in ("absent", "first", "second"))
    idle_operator.start("--context", "local", environment={"KUBECONFIG": paths})
    assert_it_works(ns)


def test_the_home_directory_is_the_last_resort(cluster, ns, idle_operator, tmp_path):
    (tmp_path / ".kube").mkdir()
    (tmp_path / ".kube/config").write_text(cluster.kubeconfig.read_text())

    idle_operator.start(environment={"HOME": str(tmp_path)})
    assert_it_works(ns)


def test_in_cluster(isolated, cluster, ns, idle_operator, tmp_path):
    mounted = tmp_path / "run/secrets/kubernetes.io/serviceaccount"
    mounted.mkdir(parents=True)
    (mounted / "token").write_text(cluster.token)
    (mounted / "ca.crt").write_text(cluster.ca.read_text())
    address = {"HOST": "127.0.0.1", "PORT": str(cluster.port)}

    script = 'mount --bind "$0" /var/run && exec "$@"'
    idle_operator.wrapper = ["unshare", "--mount", "sh", "-c", script, tmp_path / "run"]
    idle_operator.start(environment={f"KUBERNETES_SERVICE_{k}": v for k, v in address.items()})
    assert_it_works(ns)


PLUGIN = """
import json, os, sys
request = json.loads(os.environ["KUBERNETES_EXEC_INFO"])
assert request["spec"]["cluster"]["server"].startswith("https://")
assert sys.argv[1] == "two words; $HOME"
print("ran", file=open(os.environ["CALLS"], "a"))
print(json.dumps({**request, "status": json.loads(os.environ["STATUS"])}))
"""


def plugin(tmp_path, status):
    (tmp_path / "plugin.py").write_text(PLUGIN)
    variables = {"CALLS": str(tmp_path / "calls"), "STATUS": json.dumps(status)}
    settings = {
        "apiVersion": "client.authentication.k8s.io/v1beta1",
        "command": sys.executable,
        "args": [str(tmp_path / "plugin.py"), "two words; $HOME"],
        "env": [{"name": name, "value": value} for name, value in variables.items()],
        "provideClusterInfo": True,
    }
    return {"exec": settings}


def test_an_exec_plugin_runs_once_while_its_token_lasts(cluster, ns, connect, tmp_path):
    connect(
        plugin(tmp_path, {"token": cluster.token, "expirationTimestamp": "2999-01-01T00:00:00Z"})
    )
    assert_it_works(ns)
    assert (tmp_path / "calls").read_text() == "ran\n"


def test_an_exec_plugin_runs_again_when_its_token_expires(cluster, ns, connect, tmp_path):
    connect(
        plugin(tmp_path, {"token": cluster.token, "expirationTimestamp": "2001-01-01T00:00:00Z"})
    )
    Stack(ns).install(config_map("a"), interval="1s")
    eventually(lambda: (tmp_path / "calls").read_text().count("ran") > 1)


def test_an_exec_plugin_may_give_a_certificate(ns, connect, certificate, tmp_path):
    crt, key = (path.read_text() for path in certificate)
    connect(plugin(tmp_path, {"clientCertificateData": crt, "clientKeyData": key}))
    assert_it_works(ns)


@pytest.mark.timings(credentialFiles="2s")
def test_a_replaced_token_file_is_picked_up(cluster, ns, connect, proxy, tmp_path):
    ns.create(account("operator"))
    ns.create(binding(f"{ns.name}-op", "cluster-admin", "operator", ns.name, cluster_wide=True))
    await_right(ns, "operator", "list", "secrets")
    token = tmp_path / "token"
    token.write_text(ns.kubectl("create", "token", "operator").stdout)
    connect({"tokenFile": str(token)}, port=proxy.port)
    stack = Stack(ns).install(config_map("a"), interval="1s")

    token.write_text(f"{cluster.token}\n")
    ns.delete("ServiceAccount", "operator")
    eventually(lambda: proxy.requests[-1][1]["Authorization"] == f"Bearer {cluster.token}", 120)
    stack.install(config_map("b"))


def test_tls_server_name_and_proxy_url(cluster, ns, connect, relay):
    connect(
        **{
            "tls-server-name": "kubernetes.default.svc",
            "proxy-url": f"http://127.0.0.1:{relay.port}",
        }
    )
    assert_it_works(ns)
    assert set(relay.tunnels) == {f"127.0.0.1:{cluster.port}"}


@pytest.mark.parametrize("mistake", ["authority", "name"])
def test_a_server_that_fails_verification_is_sent_nothing(
    connect, proxy, idle_operator, tmp_path, mistake
):
    stranger, _ = openssl(tmp_path, "-subj", "/CN=stranger")
    settings = {
        "authority": {"certificate-authority": str(stranger)},
        "name": {"tls-server-name": "other.invalid"},
    }
    connect(port=proxy.port, **settings[mistake])

    eventually(lambda: "certificate" in idle_operator.log())
    assert not proxy.requests


def test_logs_are_json_lines_on_request(ns, operator):
    operator.stop()
    operator.log_file.write_text("")
    operator.start("--log-format", "json")
    Stack(ns).install(config_map("a"), version='"1"\n\x1b[2J')
    operator.stop()

    records = [json.loads(line) for line in operator.log().splitlines()]
    completed = next(record for record in records if record.get("reason") == "Completed")
    assert completed["stack"] == f"{ns.name}/app" and completed["level"] == "info"
    assert completed["msg"] == '"1"  [2J is complete'


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["--help"], 0, "--kubeconfig FILE"),
        (["--version"], 0, "evenkeel 0."),
        (["--workers", "many"], 2, "--workers takes a number"),
        (["--log-level", "loud"], 2, "debug, info, warn or error"),
        (["--wat"], 2, "unknown option --wat"),
        (["--context"], 2, "--context needs a value"),
        (["--kubeconfig", "absent"], 1, "absent: No such file"),
        (["--kubeconfig", "config", "--context", "z"], 1, "there is no context"),
        (["--kubeconfig", "config", "--context", "old"], 1, "auth-provider is not supported"),
    ],
)
def test_the_command_line(tmp_path, arguments, code, words):
    config = {
        "contexts": [{"name": "old", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:1"}}],
        "users": [{"name": "u", "user": {"auth-provider": {"name": "gcp"}}}],
    }
    (tmp_path / "config").write_text(json.dumps(config))

    command = [BUILD / "evenkeel", *arguments]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert run.returncode == code
    assert words in run.stdout + run.stderr


def test_exec_uses_the_same_certificate_name_and_proxy(ns, pods, relay, connect, certificate):
    """With no kubelet, the best that can be had is the API server's own refusal."""
    proxy = f"http://127.0.0.1:{relay.port}"
    settings = {"proxy-url": proxy, "tls-server-name": "kubernetes.default.svc"}
    connect({"client-certificate": "made.crt", "client-key": "made.key"}, **settings)
    stack = Stack(ns).apply(action("main", deployment("d"), checks=[exec_check("d", "true")]))

    stack.because("CheckUnknown", "the API server answered HTTP 400")
    assert len(relay.tunnels) > 1
