"""A registry on loopback, with one image that has one empty file."""

import gzip
import hashlib
import io
import json
import tarfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

_DOCKER = "application/vnd.docker"
_MANIFEST = f"{_DOCKER}.distribution.manifest.v2+json"


def _digest(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def _described(kind, content):
    return {"mediaType": f"{_DOCKER}.{kind}", "size": len(content), "digest": _digest(content)}


@contextmanager
def image_registry():
    """Gives the image's name and its digest."""
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo("file"))
    layer = gzip.compress(packed.getvalue())
    files = {"type": "layers", "diff_ids": [_digest(packed.getvalue())]}
    facts = {"os": "linux", "architecture": "amd64", "config": {}, "rootfs": files}
    config = json.dumps(facts).encode()
    parts = {
        "config": _described("container.image.v1+json", config),
        "layers": [_described("image.rootfs.diff.tar.gzip", layer)],
    }
    manifest = json.dumps({"schemaVersion": 2, "mediaType": _MANIFEST, **parts}).encode()
    blobs = {_digest(content): content for content in (layer, config)}

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            content = blobs.get(self.path.rpartition("/")[2], manifest)
            self.send_response_only(200)
            self.send_header("Content-Type", _MANIFEST)
            self.send_header("Content-Length", len(content))
            self.send_header("Docker-Content-Digest", _digest(content))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"127.0.0.1:{server.server_port}/toolchain:1", _digest(manifest)
        finally:
            server.shutdown()
