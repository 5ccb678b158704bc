"""A watch costs the API server nothing while nothing changes, unlike a list in a loop."""

import contextlib
import http.client
import json
import socket
import threading


class Watch:
    """Yields each object of a collection, and again whenever it changes, until it is stopped.
    It starts over when the connection breaks."""

    def __init__(self, cluster, path):
        self.cluster = cluster
        self.path = path
        self._socket = None
        self._stopping = threading.Event()

    def __iter__(self):
        while not self._stopping.is_set():
            with contextlib.suppress(OSError, http.client.HTTPException):
                yield from self._read_stream()
            self._stopping.wait(0.1)

    def stop(self):
        """Any thread may call it."""
        self._stopping.set()
        if self._socket:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def _read_stream(self):
        with contextlib.closing(self.cluster.connect()) as connection:
            headers = {"Authorization": f"Bearer {self.cluster.token}"}
            connection.request("GET", f"{self.path}?watch=true&resourceVersion=0", None, headers)
            self._socket = connection.sock
            if self._stopping.is_set():
                return
            response = connection.getresponse()
            while response.status == 200 and (line := response.readline()).endswith(b"\n"):
                event = json.loads(line)
                if event["type"] == "ERROR":
                    return
                yield event["object"]
