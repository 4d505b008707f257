"""A webhook on loopback, to which a project sends its notifications."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextlib.contextmanager
def webhook(project):
    """Gives the list of what it has received from Apprise."""
    received = []

    class Webhook(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Webhook) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        project.settings(notify=[f"json://127.0.0.1:{server.server_port}/hook"])
        yield received
        server.shutdown()
