"""Make OCI images, and serve them from crane's registry on loopback."""

import gzip
import hashlib
import io
import json
import multiprocessing
import platform
import re
import subprocess
import sys
import tarfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import urllib3

from rackproof.programs.executables import BUILD_INFO_END, BUILD_INFO_START
from rackproof.programs.images import CRANE, OCI_ARCHITECTURES, install_crane

HOST_ARCHITECTURE = OCI_ARCHITECTURES[platform.machine()]
MANIFEST_TYPE, INDEX_TYPE = "application/vnd.oci.image.manifest.v1+json", "application/vnd.oci.image.index.v1+json"


def build_elf(build_info=""):
    """Return a file with this host's ELF header and the Go build information `build_info`. It cannot run."""
    with Path(sys.executable).open("rb") as interpreter:
        return interpreter.read(64) + BUILD_INFO_START + f"main\n{build_info}\n".encode() + BUILD_INFO_END


def build_layer(*entries):
    """Return a tar archive. An entry is `(path, bytes)`, `(path, tar type)` or `(path, tar type, link target)`."""
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w") as archive:
        for path, content, *link_target in entries:
            member = tarfile.TarInfo(path)
            if content in (tarfile.DIRTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE):
                member.type, member.linkname, content = content, "".join(link_target), b""
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return output.getvalue()


def compute_digest(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


class Registry:
    def __init__(self, host):
        self.host = host

    def push_image(self, name, *layers, architecture=HOST_ARCHITECTURE, **config):
        """Push `layers` as `name`, which is `repository:tag`, and return the manifest's descriptor."""
        repository = name.partition(":")[0]
        root_filesystem = {"type": "layers", "diff_ids": [compute_digest(layer) for layer in layers]}
        image_platform = {"os": "linux", "architecture": architecture}
        config_file = json.dumps({**image_platform, "config": config, "rootfs": root_filesystem}).encode()
        manifest = {
            "config": self._push_blob(repository, "config.v1+json", config_file),
            "layers": [self._push_blob(repository, "layer.v1.tar+gzip", gzip.compress(layer, 0)) for layer in layers],
        }
        return {**self.push_manifest(name, MANIFEST_TYPE, manifest), "platform": image_platform}

    def push_manifest(self, name, media_type, fields):
        repository, _, tag = name.partition(":")
        body = json.dumps({"schemaVersion": 2, "mediaType": media_type, **fields}).encode()
        self._send_request("PUT", f"{repository}/manifests/{tag}", body, media_type)
        return {"mediaType": media_type, "digest": compute_digest(body), "size": len(body)}

    def _push_blob(self, repository, type_suffix, content):
        digest = compute_digest(content)
        self._send_request("POST", f"{repository}/blobs/uploads/?digest={digest}", content, "application/octet-stream")
        return {"mediaType": f"application/vnd.oci.image.{type_suffix}", "digest": digest, "size": len(content)}

    def _send_request(self, method, path, body, media_type):
        url = f"http://{self.host}/v2/{path}"
        response = urllib3.request(method, url, body=body, headers={"Content-Type": media_type}, timeout=120)
        assert response.status == 201, response.data


@contextmanager
def serve_registry(directory):
    """Yield a Registry that stores its blobs in `directory`."""
    install_crane()
    command = [CRANE.install_directory / "bin/crane", "registry", "serve", "--address=127.0.0.1:0", "--disk", directory]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        drain = None
        try:
            port = next(match[1] for line in server.stderr if (match := re.search(r"serving on port (\d+)", line)))
            drain = subprocess.Popen(["cat"], stdin=server.stderr, stdout=subprocess.DEVNULL)
            yield Registry(f"127.0.0.1:{port}")
        finally:
            server.kill()
            if drain:
                drain.wait()


@contextmanager
def serve_proxy(registry, authorization=None, edit_body=bytes):
    """Yield the host of a proxy to `registry` that requires `authorization` and applies `edit_body` to responses."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] == authorization:
                response = urllib3.PoolManager().request(self.command, f"http://{registry.host}{self.path}")
                status, headers, body = response.status, response.headers, edit_body(response.data)
            else:
                status, headers, body = 401, {"WWW-Authenticate": 'Basic realm="test"'}, b""
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        # The installer forks, so the test's process must have no threads.
        process = multiprocessing.get_context("fork").Process(target=server.serve_forever)
        process.start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            process.kill()
            process.join()
