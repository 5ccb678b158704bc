"""Sources at a URL, in a registry and in Git: what is downloaded when, and how they fail."""

import gzip
import hashlib
import os
import tarfile
import threading

import pytest
from harness import eventually
from harness.files import Repository, as_bytes, chart, tarball, write_folder
from harness.objects import config_map, deployment, manifest
from harness.proxy import Relay
from harness.servers import PASSWORD, Site, SshServer, credentials
from harness.stack import Stack, condition, from_source


def app(value):
    return {"a.yaml": config_map("a", x=value)}


def resolved(stack):
    return stack.status["completed"]["sources"][0]


def survives(ns, stack, reason, *words):
    """The failure is named, and what had completed is neither pruned nor left unrepaired."""
    message = stack.because(reason, "action main", *words, timeout=120)
    assert PASSWORD not in message and condition(stack.status, "Available")["status"] == "True"
    ns.delete("ConfigMap", "a")
    eventually(lambda: ns.data("a") == {"x": "1"})
    assert len(stack.history()) == 1


def test_many_stacks_share_one_download_and_an_interval_makes_none(ns, site, operator):
    site.files["/a.yaml"] = {**config_map("a"), "metadata": {"name": "a"}}
    stacks = []
    for index in range(4):
        ns.create(manifest("Namespace", f"{ns.name}-{index}"))
        spec = {"targetNamespace": f"{ns.name}-{index}", "interval": "1s"}
        stacks.append(
            Stack(ns, f"s{index}").apply(from_source(site.source("http", "/a.yaml")), **spec)
        )
    versions = [stack.ready() and ns.version("Stack", stack.name) for stack in stacks]

    asked = len(site.requests)
    eventually(lambda: len(site.requests) > asked + 6)
    assert site.downloads == ["/a.yaml"]
    operator.start()
    eventually(lambda: len(site.requests) > asked + 12)
    assert [ns.version("Stack", stack.name) for stack in stacks] == versions

    site.files["/a.yaml"] = config_map("a", x="2")
    for stack in stacks:
        stack.until(lambda status: len(status["history"]) == 2)


def test_stacks_with_other_credentials_share_nothing(cluster, ns, site, stack):
    site.files["/a.yaml"] = config_map("a")
    stack.apply(from_source(site.source("http", "/a.yaml"))).ready()
    ns.create(credentials(cluster, "wrong", password="guess"))

    source = site.source("http", "/a.yaml", secretRef={"name": "wrong"})
    other = Stack(ns, "other").apply(from_source(source))
    other.because("SourceFailed", "HTTP 401, the credentials are missing or wrong")
    ns.patch("Secret", "wrong", {"stringData": {"password": f"{PASSWORD}\n"}})
    other.because("NotOwned")


def test_a_checksum_is_verified_and_then_never_asked_about_again(ns, site, stack):
    site.files["/a.tgz"] = packed = tarball({"release-1/deploy/a.yaml": config_map("a", x="1")})
    source = site.source("http", "/a.tgz", sha256=hashlib.sha256(packed).hexdigest())
    stack.apply(from_source(source | {"path": "deploy"})).ready()
    stack.reconcile()
    stack.ready()
    assert len(site.requests) == 1

    stack.apply(from_source(site.source("http", "/a.tgz", sha256="0" * 64)))
    survives(ns, stack, "SourceFailed", "wrong checksum")


def cut_off(handler):
    handler.close_connection = True
    handler.wfile.write(
        b"HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n" + as_bytes(config_map("b"))
    )


def ever_shorter(handler):
    handler.close_connection = True
    padding = b"#" * (99 - len(handler.server.requests))
    handler.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + as_bytes(config_map("b")) + padding)
    handler.wfile.flush()
    handler.connection.unwrap()


def huge(handler):
    handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 300000000\r\n\r\n")


def redirect_to(url):
    return lambda handler: handler.answer(302, b"", {"Location": url})


def bomb():
    entry = tarfile.TarInfo("zeros")
    entry.size = 300 * 2**20
    return gzip.compress(entry.tobuf()) + gzip.compress(bytes(2**20)) * 301


def kustomization(*resources):
    return tarball({"kustomization.yaml": {"resources": list(resources)}})


BAD_ANSWERS = {
    "missing": (lambda: None, "SourceFailed", "HTTP 404"),
    "error": (
        lambda: lambda h: h.answer(500, as_bytes(config_map("b"))),
        "SourceFailed",
        "HTTP 500",
    ),
    "cut off": (lambda: cut_off, "SourceFailed", "cut off"),
    "cut off unseen": (lambda: ever_shorter, "SourceFailed", "cut off"),
    "huge": (lambda: huge, "SourceFailed", "limit of 256 MiB"),
    "circle": (lambda: redirect_to("/a"), "SourceFailed", "more than 10 redirects"),
    "to plain": (lambda: redirect_to("http://127.0.0.1:1/"), "SourceFailed", "insecure: true"),
    "to a file": (lambda: redirect_to("file:///nothing"), "SourceFailed", "only https://"),
    "unreachable": (lambda: redirect_to("https://127.0.0.1:1/"), "SourceFailed", "to connect"),
    "empty": (lambda: b"", "InvalidPayload", "holds no objects"),
    "page": (lambda: "<html>Sorry</html>", "InvalidPayload", "expected a Kubernetes object"),
    "syntax": (lambda: tarball({"x/b.yaml": "a: 1\nb: ["}), "InvalidPayload", "x/b.yaml: line 3"),
    "half": (
        lambda: tarball(app("2") | {"z": os.urandom(9999)})[:-500],
        "InvalidPayload",
        "cut off",
    ),
    "bomb": (bomb, "InvalidPayload", "limit of 256 MiB"),
    "dots": (lambda: tarball({"../b.yaml": "x"}), "InvalidPayload", "../b.yaml points outside"),
    "absolute": (lambda: tarball({"/b.yaml": "x"}), "InvalidPayload", "points outside"),
    "link": (lambda: tarball({}, {"b.yaml": "../tool.out"}), "InvalidPayload", "points outside"),
    "two links": (lambda: tarball({}, {"d": ".", "e": "d/.."}), "InvalidPayload", "points outside"),
    "hard link": (lambda: tarball({}, {"b": "../x"}, tarfile.LNKTYPE), "InvalidPayload", "outside"),
    "base above": (lambda: kustomization("../other"), "InvalidPayload", "points outside"),
    "remote base": (lambda: kustomization("https://127.0.0.1:1/a"), "InvalidPayload", "outside"),
    "template": (lambda: chart(a="{{ .No.Such }}"), "InvalidPayload", "demo/templates/a.yaml:1"),
}


@pytest.mark.parametrize("case", BAD_ANSWERS)
def test_a_bad_answer_is_named_prunes_nothing_and_is_not_kept(ns, site, stack, case):
    answer, reason, words = BAD_ANSWERS[case]
    site.files["/a"] = config_map("a", x="1")
    stack.apply(from_source(site.source("http", "/a"))).ready()

    site.files["/a"] = answer()
    stack.reconcile()
    survives(ns, stack, reason, words)

    site.files["/a"] = config_map("a", x="1")
    stack.ready()


def test_a_server_of_a_private_ca_is_not_trusted_without_it(site, stack):
    stack.apply(from_source({"http": {"url": f"{site.url}/a"}}))

    stack.because("SourceFailed", "certificate", "ca.crt")


def test_credentials_do_not_follow_a_redirect_to_another_server(
    cluster, ns, site, repository, stack
):
    repository.commit({"b.yaml": config_map("b")})
    other = Site(cluster, site.folder, login=None)
    other.files["/a.yaml"] = config_map("a")
    site.files["/a.yaml"] = redirect_to(f"{other.url}/a.yaml")
    site.files["/old/info/refs"] = redirect_to(
        f"{other.url}/git/app/info/refs?service=git-upload-pack"
    )

    stack.apply(
        from_source(site.source("http", "/a.yaml")), from_source(site.source("git", "/old"), "git")
    ).ready()
    other.close()
    assert ns.get("ConfigMap", "a") and ns.get("ConfigMap", "b")
    assert len(other.requests) > 3 and not any("Authorization" in h for _, h in other.requests)


def test_a_bearer_token_and_a_proxy(cluster, ns, site, idle_operator):
    site.login = "Bearer abc"
    site.files["/a.yaml"] = config_map("a")
    ns.apply(credentials(cluster, bearerToken="abc"))
    to_site = Relay(site)
    proxies = {"https_proxy": f"http://127.0.0.1:{to_site.port}", "no_proxy": "127.0.0.1"}
    idle_operator.start(environment={"KUBECONFIG": str(cluster.kubeconfig), **proxies})

    url = "https://kubernetes.default.svc/a.yaml"  # the name in the certificate
    Stack(ns).apply(from_source(site.source("http", "", url=url))).ready()
    assert to_site.tunnels == ["kubernetes.default.svc:443"]
    to_site.close()


def test_a_slow_source_delays_no_repair_and_a_new_spec_does_not_wait_for_it(ns, site, stack):
    released = threading.Event()
    site.files["/slow"] = lambda handler: released.wait()
    stack.install(config_map("a", x="1"))

    stack.apply(from_source(site.source("http", "/slow")))
    survives(ns, stack, "Resolving", "being fetched")
    stack.install(config_map("a", x="2"))
    released.set()


def test_on_resuming_a_fix_made_by_hand_waits_for_the_source(ns, site, stack):
    site.files["/a"] = config_map("a", x="1")
    stack.apply(from_source(site.source("http", "/a"))).ready()
    stack.set(suspend=True).because("Ready", "suspended")
    ns.patch("ConfigMap", "a", {"data": {"x": "fixed"}})

    site.files["/a"] = config_map("a", x="fixed")
    stack.set(suspend=False).until(lambda status: len(status["history"]) == 2)
    assert stack.ready()["drift"]["repairs"] == 0


def test_git_a_new_commit_is_an_update_and_a_bad_one_rolls_back_without_the_server(
    ns, site, repository, stack
):
    first = repository.commit(app("1") | {".github/ci.yaml": "on: push", "README.md": "hello"})
    stack.apply(from_source(site.source("git", "/git/app"), timeout="8s"), interval="1s").ready()
    assert resolved(stack) == {"action": "main", "commit": first}
    asked = len(site.requests)
    eventually(lambda: len(site.requests) > asked + 6)
    assert len(site.downloads) == 1

    same = repository.commit({"README.md": "hello again"})
    eventually(lambda: resolved(stack)["commit"] == same)
    assert len(stack.history()) == 1

    repository.commit(app("2") | {"d.yaml": deployment("d")})
    eventually(lambda: ns.data("a") == {"x": "2"})
    site.close()
    stack.until(lambda status: status["history"][0]["state"] == "RolledBack")
    assert ns.data("a") == {"x": "1"} and not ns.get("Deployment", "d")
    assert resolved(stack)["commit"] == same


def test_git_tags_commits_and_unknown_refs(ns, site, repository, stack):
    def go_to(ref):
        return stack.apply(from_source(site.source("git", "/git/app", ref=ref)))

    first = repository.commit(app("1") | {".gitattributes": "a.yaml export-ignore"})
    repository.git("tag", "--annotate", "--message=release", "v1")
    second = repository.commit(app("2"))
    go_to("v1").ready()
    assert (ns.data("a"), resolved(stack)["commit"]) == ({"x": "1"}, first)

    go_to("nothing")
    survives(ns, stack, "SourceFailed", "no branch or tag nothing")
    repository.git("branch", "v1")
    go_to("v1").because("SourceFailed", "a branch and a tag")

    go_to("refs/tags/v1").ready()
    repository.git("tag", "--force", "v1")
    stack.reconcile()
    assert stack.ready()["completed"]["sources"][0]["commit"] == second
    go_to(first).ready()
    assert ns.data("a") == {"x": "1"}


def test_git_a_link_that_points_outside_is_refused(ns, site, repository, stack):
    repository.commit(app("1"))
    stack.apply(from_source(site.source("git", "/git/app"))).ready()

    (repository.folder / "outside.yaml").symlink_to("../elsewhere.yaml")
    repository.commit({})
    stack.reconcile()

    survives(ns, stack, "InvalidPayload", "outside.yaml points outside")


def test_git_over_ssh(cluster, ns, stack, tmp_path):
    server = SshServer(tmp_path)
    Repository(tmp_path / "app").commit(app("1"))
    as_saved_on_windows = server.identity.strip().replace("\n", "\r\n")
    ns.create(
        credentials(cluster, "key", identity=as_saved_on_windows, known_hosts=server.known_hosts)
    )
    try:
        source = {"url": f"{server.url}{tmp_path}/app", "secretRef": {"name": "key"}}
        stack.apply(from_source({"git": source})).ready()

        stranger = server.known_hosts.split()[0] + " " + (tmp_path / "client.pub").read_text()
        ns.patch("Secret", "key", {"stringData": {"known_hosts": stranger}})
        survives(ns, stack, "SourceFailed", "Host key verification failed")
    finally:
        server.stop()


@pytest.mark.parametrize("registry", ["basic", "token"], indirect=True)
def test_oci_tags_digests_and_a_wrong_password(ns, registry, stack, tmp_path):
    first = registry.oras_push(
        write_folder(tmp_path, app("1") | {"NOTES": "x"}), "v1", "a.yaml", "NOTES"
    )
    stack.apply(from_source(registry.source("app:v1"))).ready()
    stack.reconcile()
    assert stack.ready()["completed"]["sources"][0]["digest"] == first and registry.downloads() == 2

    ns.patch("Secret", "registry", {"stringData": {".dockerconfigjson": "{}"}})
    survives(ns, stack, "SourceFailed", "HTTP 401")
    ns.patch("Secret", "registry", {"stringData": {".dockerconfigjson": registry.docker_config}})
    stack.ready()

    (tmp_path / "flux.tgz").write_bytes(tarball(app("2")))
    registry.oras_push(tmp_path, "v1", "flux.tgz:application/vnd.cncf.flux.content.v1.tar+gzip")
    stack.reconcile()
    stack.ready()
    assert ns.data("a") == {"x": "2"}

    stack.apply(from_source(registry.source(f"app@{first}"))).ready()
    assert ns.data("a") == {"x": "1"}


@pytest.mark.parametrize("registry", [None], indirect=True)
def test_a_plain_registry_needs_insecure(ns, registry, stack, tmp_path):
    registry.oras_push(write_folder(tmp_path, {"deploy/a.yaml": config_map("a")}), "v1", "deploy")

    stack.apply(from_source(registry.source("app:v1"))).because("SourceFailed")
    stack.apply(from_source(registry.source("app:v1") | {"insecure": True})).ready()


def test_a_layer_that_is_not_what_its_digest_says_is_refused(site, stack):
    digest = f"sha256:{'1' * 64}"
    site.login = None
    site.files["/v2/app/manifests/v1"] = f'{{"layers": [{{"digest": "{digest}"}}]}}'
    site.files[f"/v2/app/blobs/{digest}"] = config_map("a")

    source = {"oci": {"image": f"127.0.0.1:{site.port}/app:v1", "secretRef": {"name": "access"}}}
    stack.apply(from_source(source)).because("SourceFailed", "wrong checksum: a layer")


def test_a_chart_is_chosen_by_its_range_and_verified(ns, site, stack):
    template = config_map("a", x="{{ .Chart.Version }}")
    packages = {version: chart(version, a=template) for version in ("1.9.0", "1.10.0", "2.0.0")}
    site.add_charts("demo", packages)

    def ask_for(version, name="demo"):
        return stack.apply(
            from_source(site.source("chart", "/charts/", name=name, version=version))
        )

    ask_for("^1.2").ready()
    assert ns.data("a") == {"x": "1.10.0"} and resolved(stack)["version"] == "1.10.0"
    site.add_charts("demo", packages | {"3.0.0": packages["2.0.0"]})
    stack.reconcile()
    stack.ready()
    assert [path for path in site.downloads if path.endswith(".tgz")] == ["/charts/demo-1.10.0.tgz"]

    ask_for("4.x").because("SourceFailed", "has no version 4.x")
    ask_for("latest").because("SourceFailed", "latest is no version")
    ask_for("1.9.0", "other").because("SourceFailed", "has no chart other")
    site.files["/charts/demo-2.0.0.tgz"] = packages["1.9.0"]
    ask_for("2.0.0").because("SourceFailed", "wrong checksum: the chart")
