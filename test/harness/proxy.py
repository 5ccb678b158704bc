"""Two ways to get between the operator and the real API server: one understands HTTP and can
answer in its place, and one only carries bytes, so that HTTP/2 passes through it."""

import contextlib
import json
import re
import select
import socket
import ssl
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import yaml


def write_kubeconfig(path, cluster, port, user=None, **settings):
    server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(cluster.ca)}
    config = {
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "clusters": [{"name": "test", "cluster": {**server, **settings}}],
        "users": [{"name": "test", "user": user or {"token": cluster.token}}],
    }
    path.write_text(yaml.safe_dump(config))
    return path


class LocalServer(ThreadingHTTPServer):
    """Speaks TLS on loopback, with the API server's own certificate."""

    request_queue_size = 256

    def __init__(self, cluster, handler, port=0):
        super().__init__(("127.0.0.1", port), handler)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(cluster.directory / "server.crt", cluster.directory / "server.key")
        self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.port = self.server_address[1]
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def handle_error(self, request, client_address):
        """Clients hang up at any moment, and that is the point."""

    def close(self):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def read_body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def answer(self, code, body, headers=()):
        self.send_response(code)
        for name, value in {"Content-Type": "application/json", **dict(headers)}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@dataclass
class Fault:
    pattern: str  # searched for in "METHOD PATH"
    code: int | None = None  # to answer with, in the server's place
    times: int = 1
    headers: dict = field(default_factory=dict)
    in_stream: bool = False  # as an ERROR event inside a 200
    lose_answer: bool = False  # the server gets the request, and the client a closed connection
    lose_request: bool = False
    before: Callable | None = None  # runs while the request is held up
    after: Callable | None = None  # runs before the connection of a lost answer is closed
    hits: int = 0


class _Forwarder(Handler):
    def handle(self):
        # One connection onwards for each that comes in: a handshake costs more than most requests.
        with contextlib.closing(self.server.cluster.connect()) as self.upstream:
            super().handle()

    def forward(self):
        body = self.read_body()
        fault = self.server.take_note(f"{self.command} {self.path}", self.headers)
        if fault and fault.before:
            fault.before()
        if fault and fault.lose_request:
            self.close_connection = True
            return
        if fault and fault.code:
            self.inject(fault)
            return
        self.upstream.request(self.command, self.path, body, dict(self.headers))
        response = self.upstream.getresponse()
        if fault and fault.lose_answer:
            self.close_connection = True
            if fault.after:
                fault.after()
        elif "watch=true" in self.path and response.status == 200:
            self.stream(response)
        else:
            retry = {k: v for k, v in response.getheaders() if k == "Retry-After"}
            self.answer(response.status, response.read(), retry)

    do_GET = do_PATCH = do_POST = do_DELETE = forward

    def inject(self, fault):
        status = {"kind": "Status", "status": "Failure", "code": fault.code, "message": "injected"}
        if fault.in_stream:
            self.answer(200, json.dumps({"type": "ERROR", "object": status}).encode() + b"\n")
        else:
            self.answer(fault.code, json.dumps(status).encode(), fault.headers)

    def stream(self, response):
        self.close_connection = True
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.server.streams.append(self.connection)
        while chunk := response.read1():
            self.server.flowing.wait()
            while any(re.search(held, self.path) for held in self.server.held_watches):
                time.sleep(0.05)
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")


class FaultProxy(LocalServer):
    def __init__(self, cluster):
        self.cluster = cluster
        self.requests = []
        self.faults = []
        self.choose_fault = lambda line: None  # for a request that none of `faults` takes
        self.streams = []
        self.flowing = threading.Event()  # clear it to hold back the events of every watch
        self.flowing.set()
        self.held_watches = []  # patterns of the paths whose events are held back
        self._lock = threading.Lock()
        super().__init__(cluster, _Forwarder)

    def inject(self, pattern, code=None, **options):
        self.faults.append(Fault(pattern, code, **options))
        return self.faults[-1]

    def take_note(self, line, headers):
        with self._lock:
            self.requests.append((line, headers))
            for fault in self.faults:
                if fault.hits < fault.times and re.search(fault.pattern, line):
                    fault.hits += 1
                    return fault
            return self.choose_fault(line)

    def seen(self, pattern):
        return [line for line, _ in self.requests if re.search(pattern, line)]

    def open_watches(self):
        """A client sends nothing on a watch, so one that can be read from has been closed."""
        poll = select.poll()
        streams = [stream for stream in self.streams if stream.fileno() >= 0]
        for stream in streams:
            poll.register(stream, select.POLLIN)
        return len(streams) - len(poll.poll(0))

    def cut_streams(self):
        streams, self.streams = self.streams, []
        for stream in streams:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(stream, socket.SHUT_RDWR)


class Relay:
    """Also serves as an HTTP proxy that knows CONNECT, for this one destination."""

    def __init__(self, cluster):
        self.target = ("127.0.0.1", cluster.port)
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.connections = []
        self.tunnels = []
        self.refusing = False
        self.hanging = False
        self._silenced = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def silence(self):
        """The connections that are open now stay open, and carry nothing any more."""
        self._silenced.update(self.connections)

    def cut(self):
        for connection in self.connections:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.listener.close()
        self.cut()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        self.connections.append(client)
        if self.hanging:
            return
        if self.refusing:
            client.close()
            return
        if client.recv(7, socket.MSG_PEEK) == b"CONNECT":
            self.tunnels.append(client.recv(4096).split()[1].decode())
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        with socket.create_connection(self.target) as server:
            threading.Thread(target=self._pump, args=(server, client, client), daemon=True).start()
            self._pump(client, server, client)

    def _pump(self, source, sink, client):
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while chunk := source.recv(65536):
                if client not in self._silenced:
                    sink.sendall(chunk)
        if client not in self._silenced:
            with contextlib.suppress(OSError):
                sink.shutdown(socket.SHUT_RDWR)
