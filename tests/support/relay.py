"""A real HTTP relay in front of a real farm, which breaks chosen exchanges as networks do."""

import socket
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2


@dataclass
class Exchange:
    method: str
    path: str
    headers: httpx2.Headers
    status: int | None = None


class Relay:
    """`faults` holds (method, part of the path, fault). Each spoils the first request it fits."""

    def __init__(self, farm_url):
        self.farm = httpx2.Client(base_url=farm_url, timeout=120, trust_env=False)
        self.faults, self.exchanges, self.port = [], [], 0
        self.start()
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        self.server = ThreadingHTTPServer(("127.0.0.1", self.port), _Handler)
        self.server.relay, self.port = self, self.server.server_port
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self.server.shutdown()
        self.server.server_close()

    def seen(self, method, part):
        return [each for each in self.exchanges if each.method == method and part in each.path]


class _Handler(BaseHTTPRequestHandler):
    def relay(self):
        relay = self.server.relay
        self.exchange = Exchange(self.command, self.path, httpx2.Headers(self.headers.items()))
        relay.exchanges.append(self.exchange)
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        for index, (method, part, fault) in enumerate(relay.faults):
            if method == self.command and part in self.path:
                del relay.faults[index]
                return fault(self)
        return self.answer(*self.forward())

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = relay

    def forward(self):
        headers = self.headers.items()
        response = self.server.relay.farm.request(
            self.command, self.path, headers=headers, content=self.body
        )
        return response.status_code, response.headers, response.content

    def answer(self, status, headers, content, cut=None):
        self.exchange.status = status
        self.send_response(status)
        for name, value in headers.items():
            if name.lower() not in ("content-length", "content-encoding", "transfer-encoding"):
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(content)))
        with suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(content[:cut])

    def log_message(self, *_):
        pass


def drop_response(handler):
    handler.forward()
    handler.connection.shutdown(socket.SHUT_RDWR)


def cut_halfway(handler):
    status, headers, content = handler.forward()
    handler.answer(status, headers, content, cut=len(content) // 2)


def stall_halfway(handler):
    cut_halfway(handler)
    handler.connection.recv(1)  # Until the client gives up.


def flip_a_bit(at):
    def fault(handler):
        status, headers, content = handler.forward()
        handler.answer(status, headers, content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])

    return fault


def refuse(status, headers=None, content=b""):
    return lambda handler: handler.answer(status, headers or {}, content)
