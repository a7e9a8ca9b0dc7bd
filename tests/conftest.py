import gc
import http.server
import threading

import pytest
import torch
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
gc.set_threshold(50_000)  # every full collection scans all the objects of torch and transformers


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the slow scenarios: upgrades, installs and the like")


def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.get_closest_marker("slow") and not config.getoption("--slow"):
            item.add_marker(pytest.mark.skip(reason="slow: run with --slow, or `make test SLOW=1`"))


@pytest.fixture(autouse=True)
def one_thread():
    """A job that an earlier test ran in this process may have set more."""
    torch.set_num_threads(1)


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """The test's working folder is a small project in which nothing has run."""
    from scratch import Scratch

    (tmp_path / "study").mkdir()
    return Scratch(tmp_path / "study", monkeypatch).fill()


@pytest.fixture
def serve():
    """Serve bytes on loopback and return their address. `missing` bytes are promised but never sent."""
    files = {}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            add.requests.append((self.path, self.headers.get("Authorization")))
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

    add.requests = []
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield add
        server.shutdown()
