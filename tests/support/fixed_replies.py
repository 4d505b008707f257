"""A loopback server with one reply for each path: a web page, a token service, a cloud's API."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def fixed_replies(replies):
    """`replies` maps how a path starts to a status and a JSON body. Yields the server's URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("content-length", 0)))
            found = (reply for start, reply in replies.items() if self.path.startswith(start))
            status, body = next(found, (404, {}))
            text = json.dumps(body).encode()
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(text)))
            self.end_headers()
            self.wfile.write(text)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def google_login(folder, url):
    """The variables for dummy Google credentials, whose token comes from `url`/token."""
    (folder / "subject").write_text("scripted-login")
    credentials = {
        "type": "external_account",
        "audience": "scripted",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": f"{url}/token",
        "credential_source": {"file": str(folder / "subject")},
    }
    (folder / "credentials.json").write_text(json.dumps(credentials))
    return {
        "GOOGLE_APPLICATION_CREDENTIALS": str(folder / "credentials.json"),
        "METADATA_SERVER_DETECTION": "none",
    }
