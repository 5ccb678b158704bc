"""Debian's nats-server, and workers for it."""

import base64
import binascii
import json
import subprocess

from harness import BUILD, eventually, free_port
from harness.files import run
from harness.operator import Operator
from harness.servers import Daemon, url_safe


class Nats(Daemon):
    def __init__(self, folder, *arguments, timings=()):
        port = free_port()
        self.folder = folder
        self.store = folder / "jetstream"
        self.url = f"nats://127.0.0.1:{port}"
        self.workers = []
        self.timings = timings
        command = ["nats-server", "-js", "-sd", folder, "-a", "127.0.0.1", "-p", str(port)]
        super().__init__(folder, port, *command, *arguments)

    def add_worker(self, *arguments):
        worker = Operator(None, self.folder / f"worker-{len(self.workers)}.log", self.timings)
        worker.program = BUILD / "evenkeel-render"
        worker.start(
            *(arguments or ["--nats-url", self.url]), environment={"TMPDIR": str(self.folder)}
        )
        self.workers.append(worker)
        eventually(lambda: "waiting for jobs" in worker.log())
        return worker

    def close(self):
        try:
            for worker in self.workers:
                print(worker.log()[-2000:])
                worker.stop()
        finally:
            self.stop()


class Key:
    """An NKey: Ed25519, in NATS's own encoding. `role` is O, A or U."""

    def __init__(self, folder, name, role):
        self.file = folder / f"{name}.pem"
        run("openssl", "genpkey", "-algorithm", "ed25519", "-out", self.file)
        export = ["openssl", "pkey", "-in", self.file, "-outform", "DER"]
        prefix = (ord(role) - ord("A")) << 3
        self.public = self._encode(
            bytes([prefix]) + subprocess.check_output([*export, "-pubout"])[-32:]
        )
        seed_prefix = bytes([(18 << 3) | (prefix >> 5), (prefix & 31) << 3])
        self.seed = self._encode(seed_prefix + subprocess.check_output(export)[-32:])

    @staticmethod
    def _encode(raw):
        checksum = binascii.crc_hqx(raw, 0).to_bytes(2, "little")
        return base64.b32encode(raw + checksum).decode().rstrip("=")

    def vouch_for(self, subject, kind, **details):
        claims = {
            "iss": self.public,
            "sub": subject.public,
            "nats": {"type": kind, "version": 2, **details},
        }
        parts = ({"typ": "JWT", "alg": "ed25519-nkey"}, claims)
        signed = ".".join(url_safe(json.dumps(part).encode()) for part in parts)
        message = self.file.with_suffix(".message")
        message.write_text(signed)
        sign = ["openssl", "pkeyutl", "-sign", "-rawin", "-inkey", self.file, "-in", message]
        return f"{signed}.{url_safe(subprocess.check_output(sign))}"


def write_accounts(folder):
    """Returns a server's configuration, and a credentials file that it accepts."""
    owner, system, account, user = (Key(folder, f"key-{i}", role) for i, role in enumerate("OAAU"))
    unlimited = dict.fromkeys(["subs", "data", "payload"], -1)
    plain = unlimited | {"conn": -1, "imports": -1, "exports": -1}
    streams = dict.fromkeys(["mem_storage", "disk_storage", "streams", "consumer"], -1)
    settings = {
        "operator": owner.vouch_for(owner, "operator"),
        "system_account": system.public,
        "resolver": "MEMORY",
        "resolver_preload": {
            system.public: owner.vouch_for(system, "account", limits=plain),
            account.public: owner.vouch_for(account, "account", limits=plain | streams),
        },
    }
    (folder / "nats.conf").write_text(json.dumps(settings))
    sections = {
        "NATS USER JWT": account.vouch_for(user, "user", **unlimited),
        "USER NKEY SEED": user.seed,
    }
    text = "".join(
        f"-----BEGIN {k}-----\n{v}\n------END {k}------\n\n" for k, v in sections.items()
    )
    (folder / "user.creds").write_text(text)
    return folder / "nats.conf", folder / "user.creds"
