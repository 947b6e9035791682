import hashlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
import yaml

from support import write_files


class Files(BaseHTTPRequestHandler):
    """Serves a folder, with ranges. The server's `cut` breaks the connection after that many bytes."""

    def do_GET(self):
        data = (self.server.folder / self.path.lstrip("/")).read_bytes()
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if self.server.resumes else 0
        self.server.starts.append(start)
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", len(data) - start)
        self.end_headers()
        self.wfile.write(data[start : self.server.cut])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path):
    """A server on loopback."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Files) as server:
        server.folder, server.cut, server.resumes, server.starts = tmp_path / "served", None, True, []
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def publish(tmp_path, monkeypatch, common, server):
    """A function that serves a source's files, or puts them in the sources folder, under their own checksums."""
    for name in ("sources", "home", str(common / "home" / "models"), str(common / "home" / "locks")):
        Path(name).mkdir(exist_ok=True, parents=True)
    for name in ("models", "locks"):
        Path("home", name).symlink_to(common / "home" / name)
    monkeypatch.setenv("HASHBENCH_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HASHBENCH_SOURCES", str(tmp_path / "sources"))

    def publish(source, files, served=True):
        write_files(files, "served" if served else f"sources/{source}")
        sums = {name: hashlib.md5(data).hexdigest() for name, data in files.items()}
        listing = {"url": f"http://127.0.0.1:{server.server_port}/", "md5": sums}
        Path("sources", f"{source}.yml").write_text(yaml.dump(listing))

    return publish
