"""Servers that a sandbox may or may not reach: files over HTTP, and an echo."""

import functools
import http.server
import socket
import socketserver
import threading


class Server:
    """Serves a port on every address of a namespace. `visits` lists those that were reached."""

    def __init__(self, namespace, port, handler):
        self.visits = visits = []

        class Listener(socketserver.ThreadingTCPServer):
            address_family = socket.AF_INET6
            daemon_threads = True

            def verify_request(self, request, client):
                visits.append(request.getsockname()[0].removeprefix("::ffff:"))
                return True

            def handle_error(self, request, client):
                """Connections are cut on purpose."""

        with namespace.entered():
            self._listener = Listener(("::", port), handler)
        threading.Thread(target=self._listener.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._listener.shutdown()
        self._listener.server_close()


class Echo(socketserver.BaseRequestHandler):
    def handle(self):
        while data := self.request.recv(4096):
            self.request.sendall(data)


def files(folder):
    return functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
