"""Sources that fit into a ConfigMap and pass a limit, each with the words that refuse it."""

import gzip
import json
import tarfile

from harness.objects import config_map

MIB = 2**20
CAP_MIB = 512
UNDER_A_CAP = ["prlimit", f"--data={CAP_MIB * MIB}:unlimited"]


def laughs():
    lines = ["a0: &a0 [x, x, x, x, x, x, x, x, x, x]"]
    lines += [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, 12)]
    return "\n".join(lines).encode()


def long_aliases():
    return f"a: &a {'x' * 500000}\nb: [{', '.join(['*a'] * 600)}]".encode()


def many(count, lead="", **data):
    documents = (lead + json.dumps(config_map(f"c{index}", **data)) for index in range(count))
    return gzip.compress("\n".join(documents).encode())


def megabytes(count, lead=""):
    """That many objects of a megabyte each. Their common value is compressed only once."""
    value = gzip.compress(b"x" * 1000000)
    text = gzip.decompress(many(count, lead, x="VALUE"))
    return value.join(gzip.compress(piece) for piece in text.split(b"VALUE"))


def large_archive():
    member = tarfile.TarInfo("large.yaml")
    member.size = 300 * MIB
    return gzip.compress(member.tobuf()) + gzip.compress(b"\n" * MIB) * 300


PAST_A_LIMIT = {
    "deep": (lambda: b"a: " + b"[" * 300 + b"]" * 300, "limit of 200"),
    "laughs": (laughs, "limit of 2000000 values"),
    "long aliases": (long_aliases, "limit of 128 MiB"),
    "many": (lambda: many(20001, "---\n"), "limit of 20000 objects"),
    "large JSON": (lambda: megabytes(140), "limit of 128 MiB"),
    "large YAML": (lambda: megabytes(140, "---\n"), "limit of 128 MiB"),
    "bomb": (lambda: gzip.compress(b"\n" * MIB) * 300, "limit of 256 MiB"),
}
EVERY_LIMIT = PAST_A_LIMIT | {"archive": (large_archive, "limit of 256 MiB")}
