import gc
import http.server
import threading

import pytest
import torch
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)
gc.set_threshold(50_000)  # every full collection scans all the objects of torch and transformers


@pytest.fixture
def serve():
    """Serve bytes on loopback and return their address. `missing` bytes are promised but never sent."""
    files = {}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            content, missing, encoding = files.get(self.path, (None, 0, None))
            if content is None:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Length", str(len(content) + missing))
            if encoding:
                self.send_header("Content-Encoding", encoding)
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    def add(name, content, missing=0, encoding=None):
        files[f"/{name}"] = content, missing, encoding
        return f"http://127.0.0.1:{server.server_port}/{name}"

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield add
        server.shutdown()
