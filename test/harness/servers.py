"""The servers that sources come from, all on loopback."""

import base64
import contextlib
import hashlib
import json
import os
import shutil
import socket
import ssl
import subprocess
import time

import yaml

from harness import eventually, free_port
from harness.files import as_bytes, run
from harness.objects import b64, manifest
from harness.proxy import Handler, LocalServer

USER, PASSWORD = "robot", "s3cret-marker"
PASSWORD_HASH = "$2b$04$Oil.6Tj0rYptyq33z46bTu3imaEKIJD0C21AzCBjhGDJiVxvAOREC"
LOGIN = f"Basic {b64(f'{USER}:{PASSWORD}')}"


def credentials(cluster, name="access", **more):
    keys = {"ca.crt": cluster.ca.read_text(), "username": USER, "password": PASSWORD, **more}
    return manifest("Secret", name, stringData={k: v for k, v in keys.items() if v is not None})


class _SiteHandler(Handler):
    def serve(self):
        site, path = self.server, self.path.split("?")[0]
        site.requests.append((path, self.headers))
        content = site.files.get(path)
        if callable(content):
            content(self)
        elif site.login and self.headers.get("Authorization") != site.login:
            self.answer(401, b"", {"WWW-Authenticate": "Basic"})
        elif path.startswith("/git/"):
            self.serve_git(path)
        elif content is None:
            self.answer(404, b"")
        else:
            self.serve_file(path, as_bytes(content))

    do_GET = do_POST = serve

    def serve_file(self, path, content):
        tag = f'"{hashlib.sha256(content).hexdigest()}"'
        if self.headers.get("If-None-Match") == tag:
            self.answer(304, b"")
        else:
            self.server.downloads.append(path)
            self.answer(200, content, {"ETag": tag})

    def serve_git(self, path):
        body = self.read_body()
        if b"command=fetch" in body:
            self.server.downloads.append(path)
        environment = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": self.server.folder,
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "PATH_INFO": path.removeprefix("/git"),
            "QUERY_STRING": self.path.partition("?")[2],
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        output = subprocess.run(
            ["git", "http-backend"], input=body, env=environment, capture_output=True
        ).stdout
        head, _, content = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        self.answer(int(headers.pop("Status", "200")[:3]), content, headers)


class Site(LocalServer):
    """Serves `files`, where a function answers for itself, and below /git/ the repositories in
    `folder`."""

    def __init__(self, cluster, folder, login=LOGIN):
        self.folder = folder
        self.login = login
        self.files = {}
        self.requests = []
        self.downloads = []
        super().__init__(cluster, _SiteHandler)
        self.url = f"https://127.0.0.1:{self.port}"

    def source(self, kind, path, **settings):
        field = "repository" if kind == "chart" else "url"
        return {kind: {field: self.url + path, "secretRef": {"name": "access"}, **settings}}

    def add_charts(self, name, packages):
        entries = []
        for version, package in packages.items():
            self.files[f"/charts/{name}-{version}.tgz"] = package
            digest = hashlib.sha256(package).hexdigest()
            entries.append(
                {"version": version, "digest": digest, "urls": [f"{name}-{version}.tgz"]}
            )
        self.files["/charts/index.yaml"] = {"apiVersion": "v1", "entries": {name: entries}}


class Daemon:
    address = "127.0.0.1"

    def __init__(self, folder, port, *command):
        self.port = port
        self.command = command
        self.log_file = folder / f"daemon-{port}.log"
        self.start()

    def start(self):
        with open(self.log_file, "ab") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log)
        eventually(self.is_listening)

    def is_listening(self):
        assert self.process.poll() is None, self.log_file.read_text()
        with contextlib.suppress(OSError), socket.create_connection((self.address, self.port)):
            return True
        return False

    def stop(self):
        self.process.kill()
        self.process.wait()


def url_safe(content):
    return base64.urlsafe_b64encode(content).decode().rstrip("=")


def _token_service(site, folder):
    key, certificate = folder / "token.key", folder / "token.crt"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=tokens".split()
    run(*make, "-keyout", key, "-out", certificate)
    head = {
        "alg": "RS256",
        "typ": "JWT",
        "x5c": [b64(ssl.PEM_cert_to_DER_cert(certificate.read_text()))],
    }
    access = [{"type": "repository", "name": "team/app", "actions": ["pull", "push"]}]
    claims = {"iss": "tokens", "aud": "registry", "exp": int(time.time()) + 3600, "access": access}
    signed = ".".join(url_safe(json.dumps(part).encode()) for part in (head, claims))
    sign = ["openssl", "dgst", "-sha256", "-sign", key]
    token = f"{signed}.{url_safe(subprocess.check_output(sign, input=signed.encode()))}"

    def hand_out(handler):
        allowed = handler.headers.get("Authorization") == LOGIN
        handler.answer(200 if allowed else 401, json.dumps({"token": token * allowed}).encode())

    site.files["/token"] = hand_out
    return {
        "realm": f"{site.url}/token",
        "service": "registry",
        "issuer": "tokens",
        "rootcertbundle": str(certificate),
    }


class Registry(Daemon):
    """Debian's docker-registry. `login` is "basic", "token", or None for plain HTTP with none."""

    def __init__(self, cluster, folder, site, login):
        port = free_port()
        self.host = f"127.0.0.1:{port}"
        settings = {"version": 0.1, "storage": {"inmemory": {}}, "http": {"addr": self.host}}
        if login:
            tls = {"certificate": "server.crt", "key": "server.key"}
            settings["http"]["tls"] = {k: str(cluster.directory / v) for k, v in tls.items()}
        if login == "basic":
            (folder / "htpasswd").write_text(f"{USER}:{PASSWORD_HASH}\n")
            settings["auth"] = {"htpasswd": {"realm": "test", "path": str(folder / "htpasswd")}}
        if login == "token":
            settings["auth"] = {"token": _token_service(site, folder)}
        (folder / "registry.yaml").write_text(yaml.safe_dump(settings))
        self.docker_config = json.dumps({"auths": {self.host: {"auth": LOGIN.split()[1]}}})
        (folder / "docker.json").write_text(self.docker_config)
        self.access = ["--registry-config", folder / "docker.json"]
        self.access += ["--ca-file", cluster.ca] if login else ["--plain-http"]
        super().__init__(folder, port, "docker-registry", "serve", folder / "registry.yaml")

    def oras_push(self, folder, tag, *files):
        run("oras", "push", *self.access, f"{self.host}/team/app:{tag}", *files, cwd=folder)
        return run("oras", "resolve", *self.access, f"{self.host}/team/app:{tag}")

    def helm_push(self, package):
        run("helm", "push", *self.access, package, f"oci://{self.host}/team")

    def source(self, reference):
        return {
            "oci": {"image": f"{self.host}/team/{reference}", "secretRef": {"name": "registry"}}
        }

    def downloads(self):
        return self.log_file.read_text().count('"GET /v2/team/app/blobs/')


class SshServer(Daemon):
    """OpenSSH, as an unprivileged user named git who exists only in its own namespaces."""

    def __init__(self, folder, address="127.0.0.1"):
        self.address = address
        port = free_port()
        for name in ("host", "client"):
            run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name)
        self.identity = (folder / "client").read_text()
        self.known_hosts = f"[{address}]:{port} {(folder / 'host.pub').read_text()}"
        self.url = f"ssh://git@{address}:{port}"
        (folder / "passwd").write_text(f"git:x:1000:1000::{folder}:/bin/sh\n")
        (folder / "sshd_config").write_text(
            f"ListenAddress {address}:{port}\nHostKey {folder}/host\nPidFile none\nStrictModes no\n"
            f"AuthorizedKeysFile {folder}/client.pub\nPasswordAuthentication no\n"
        )
        alone = "unshare --map-user=1000 --map-group=1000 --keep-caps --mount sh -c".split()
        script = 'mount --bind "$0/passwd" /etc/passwd && exec "$1" -De -f "$0/sshd_config"'
        super().__init__(folder, port, *alone, script, folder, shutil.which("sshd"))
