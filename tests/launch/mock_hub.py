"""A model hub on loopback, with a second server that stands for its file store."""

import hashlib
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

REPOSITORY = "acme/tiny"


@dataclass
class Request:
    method: str
    file: str
    revision: str
    at_store: bool
    headers: dict[str, str]


@dataclass
class Response:
    status: int
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""
    cut_at: int | None = None  # The connection closes after this much of the body.
    hold: threading.Event | None = None  # Keeps a cut connection open until it is set.


def is_large(file: str) -> bool:
    return file.endswith(".safetensors")


def etag(file: str, content: bytes) -> str:
    if is_large(file):
        return hashlib.sha256(content).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


class MockHub:
    def __init__(self) -> None:
        self.url = ""
        self.store_url = ""
        self.commits: dict[str, dict[str, bytes]] = {}
        self.branches: dict[str, str] = {}
        self.requests: list[Request] = []
        # May change a response in place, or return another.
        self.interfere: Callable[[Request, Response], Response | None] = lambda request, response: None

    def publish(self, folder: Path, branch: str = "main") -> str:
        commit = hashlib.sha1(str(len(self.commits)).encode()).hexdigest()
        self.commits[commit] = {path.name: path.read_bytes() for path in folder.iterdir()}
        self.branches[branch] = commit
        return commit

    def downloads(self, file: str) -> list[Request]:
        """The requests that asked for the file's bytes where they are kept."""
        gets = (request for request in self.requests if request.method == "GET" and request.file == file)
        return [request for request in gets if request.at_store == is_large(file)]

    def answer(self, method: str, path: str, headers: dict[str, str], at_store: bool) -> Response:
        if path.startswith("/old-name/"):
            return Response(307, {"Location": path.replace("old-name", REPOSITORY)})
        repository, _, rest = path[1:].partition("/resolve/")
        revision, _, file = map(unquote, rest.partition("/"))
        request = Request(method, file, revision, at_store, headers)
        self.requests.append(request)
        response = self._ordinary_answer(repository, request, path)
        return self.interfere(request, response) or response

    def _ordinary_answer(self, repository: str, request: Request, path: str) -> Response:
        commit = self.branches.get(request.revision, request.revision)
        if repository != REPOSITORY:
            return Response(401, {"X-Error-Code": "RepoNotFound"})
        if commit not in self.commits:
            return Response(404, {"X-Error-Code": "RevisionNotFound"})
        headers = {"X-Repo-Commit": commit}
        content = self.commits[commit].get(request.file)
        if content is None:
            return Response(404, headers | {"X-Error-Code": "EntryNotFound"})
        tag = f'"{etag(request.file, content)}"'
        if is_large(request.file) and not request.at_store:
            link = {"X-Linked-Etag": tag, "X-Linked-Size": str(len(content))}
            return Response(302, headers | link | {"Location": self.store_url + path}, b"Found")
        headers = {"ETag": '"unrelated"'} if request.at_store else headers | {"ETag": f"W/{tag}"}
        if asked := re.fullmatch(r"bytes=(\d+)-", request.headers.get("Range", "")):
            start = int(asked[1])
            headers["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
            return Response(206, headers, content[start:])
        return Response(200, headers, content)


@contextmanager
def _server(hub: MockHub, at_store: bool) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        def respond(self) -> None:
            response = hub.answer(self.command, self.path, dict(self.headers), at_store)
            self.send_response(response.status)
            for name, value in ({"Content-Length": str(len(response.body))} | response.headers).items():
                self.send_header(name, value)
            with suppress(ConnectionError):
                self.end_headers()
                if self.command == "GET":
                    self.wfile.write(response.body[: response.cut_at])
            if response.hold:
                response.hold.wait(60)

        do_GET = do_HEAD = respond

        def log_message(self, *_: object, **__: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def mock_hub() -> Iterator[MockHub]:
    hub = MockHub()
    with _server(hub, at_store=False) as hub.url, _server(hub, at_store=True) as hub.store_url:
        yield hub
