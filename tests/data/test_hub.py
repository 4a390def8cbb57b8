"""The real Hub client against a stand-in server on loopback."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest
from commands import as_json
from huggingface_hub import HfApi, constants, hf_hub_url, utils
from parquets import NAMES, card, parquet

from archfront import InputError
from archfront.data.listing import Hints
from archfront.data.readers.sources import list_source

SET = "hf://datasets/owner/set"
FIRST, SECOND, CONVERTED = "a" * 40, "b" * 40, "c" * 40
CARD = """
configs:
- config_name: cropped
  default: true
  data_files:
  - {split: train, path: cropped/part-*}
  - {split: test, path: cropped/kept.parquet}
  - {split: extra, path: cropped/extra.parquet}
- config_name: full
  data_files: full/*
"""
FILES = {
    "README.md": card(CARD),
    "cropped/part-0.parquet": parquet(range(12)),
    "cropped/part-1.parquet": parquet(range(12, 24)),
    "cropped/kept.parquet": parquet(range(24, 30)),
    "cropped/extra.parquet": parquet(range(2)),
    "full/all.parquet": parquet(range(4)),
}
COMMITS = {
    FIRST: FILES,
    SECOND: {"train.parquet": parquet(range(5))},
    CONVERTED: {"default/train/0.parquet": parquet()},
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        status, headers, body = self.answer()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass

    def answer(self):
        _, _, name, route, revision, *path = map(unquote, urlsplit(self.path).path.removeprefix("/api")[1:].split("/"))
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if name == "nothing" or (name == "private" and token != "member"):
            return 404 if token else 401, {"X-Error-Code": "RepoNotFound"}, b""
        if name == "gated" and route == "resolve" and token != "member":  # anyone may see its list of files
            return 403 if token else 401, {"X-Error-Code": "GatedRepo"}, b""
        if name == "forbidden" and route == "resolve":
            return 403, {}, b""
        if (commit := self.server.refs.get(revision, revision)) not in COMMITS:
            return 404, {"X-Error-Code": "RevisionNotFound"}, b""
        if route == "revision":
            return 200, {}, json.dumps({"id": f"owner/{name}", "sha": commit}).encode()
        if route == "tree":
            files = [{"type": "file", "path": path, "size": 1, "oid": "0"} for path in COMMITS[commit]]
            return 200, {}, json.dumps(files).encode()
        body = COMMITS[commit]["/".join(path)]
        return 200, {"X-Repo-Commit": commit, "ETag": hashlib.sha256(body).hexdigest()}, body


# Before 1.0, the client decides once for each session whether it is offline.
reset_sessions = getattr(utils, "reset_sessions", lambda: None)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        server.refs = {"main": FIRST, "fix/labels": SECOND, "refs/pr/2": SECOND, "refs/convert/parquet": CONVERTED}
        endpoint = f"http://127.0.0.1:{server.server_port}"
        variables = {
            "HF_ENDPOINT": endpoint,
            "HF_HOME": tmp_path / "home",
            "HF_HUB_OFFLINE": 0,
            "no_proxy": "127.0.0.1",
        }
        for name, value in (variables | {"HF_TOKEN": "", "HF_HUB_DISABLE_TELEMETRY": 1}).items():
            monkeypatch.setenv(name, str(value))
        # For this process, in which the client read the environment at its import.
        settings = {"ENDPOINT": endpoint, "HF_HUB_OFFLINE": False, "HF_HUB_DISABLE_TELEMETRY": True}
        settings |= {name: str(tmp_path / name) for name in ("HF_HUB_CACHE", "HF_ASSETS_CACHE", "HF_TOKEN_PATH")}
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        for name, value in (settings | {"HUGGINGFACE_CO_URL_TEMPLATE": template}).items():
            monkeypatch.setattr(constants, name, value)
        # Older clients keep a copy of their own.
        monkeypatch.setattr("huggingface_hub.file_download.HUGGINGFACE_CO_URL_TEMPLATE", template, raising=False)
        assert hf_hub_url("owner/set", "file").startswith(endpoint) and HfApi().endpoint == endpoint
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
    reset_sessions()


@pytest.fixture
def listed(hub, tmp_path):
    def listed(address, **hints):
        listing = list_source(address, Hints(**hints), tmp_path, lambda *_: None)
        listing.entries = [entry._replace(picture=entry.picture.read_bytes()) for entry in listing.entries]
        return listing

    return listed


@pytest.fixture(params=["HF_HUB_OFFLINE", "no server"])
def disconnect(request, hub, monkeypatch):
    def disconnect():
        if request.param == "HF_HUB_OFFLINE":
            monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
            reset_sessions()
        else:
            hub.shutdown()
            hub.server_close()

    return disconnect


def test_only_the_files_that_are_read_are_downloaded(hub):
    found = as_json("inspect", SET)
    assert (found["classes"], found["splits"]["test"]) == (dict.fromkeys(NAMES, 10), 6)
    fetched = {path.partition(f"/resolve/{FIRST}/")[2] for path in hub.requests if "/resolve/" in path}
    assert fetched == FILES.keys() - {"cropped/extra.parquet", "full/all.parquet"}


@pytest.mark.parametrize(
    ("given", "pinned", "first", "count"),
    [
        ("/", f"{FIRST}/", "cropped/kept", 30),
        ("#full", f"{FIRST}#full", "full/all", 4),
        ("@main/cropped", f"{FIRST}/cropped", "kept", 30),
        ("/full/", f"{FIRST}/full/", "all", 4),
        ("/cropped/extra.parquet", f"{FIRST}/cropped/extra.parquet", "extra", 2),
        (f"@{SECOND}", SECOND, "train", 5),
        ("@fix%2Flabels", SECOND, "train", 5),
        ("@refs/pr/2", SECOND, "train", 5),
        ("@~parquet#default", f"{CONVERTED}#default", "default/train/0", 3),
        ("@refs/convert/parquet/default", f"{CONVERTED}/default", "train/0", 3),
        ("@refs%2Fconvert%2Fparquet", CONVERTED, "default/train/0", 3),
    ],
)
def test_an_address_is_pinned_and_then_reads_alike_with_no_request(hub, listed, given, pinned, first, count):
    listing = listed(SET + given)
    assert listing.pinned == f"{SET}@{pinned}"
    assert (listing.entries[0].name, len(listing.entries)) == (f"{first}.parquet, row 0", count)
    hub.requests.clear()
    assert listed(listing.pinned) == listing
    assert not hub.requests


def test_a_branch_is_followed_and_offline_stays_as_last_fetched(hub, listed, disconnect):
    first = listed(SET)
    hub.refs["main"] = SECOND
    second = listed(SET)
    disconnect()
    assert listed(first.pinned) == first
    offline = listed(SET)
    assert (offline.entries, offline.pinned) == (second.entries, f"{SET}@{SECOND}")
    assert offline.notes == ["The Hub is out of reach, so owner/set is read as last fetched, at commit bbbbbbb."]


def test_a_partly_filled_cache_does_not_pass_for_the_whole(listed, disconnect):
    pinned = listed(SET, exclude=["part-1*"]).pinned
    disconnect()
    for address in (pinned, SET, f"{SET}@{SECOND}"):
        with pytest.raises(InputError, match="the cache lacks all or part of it"):
            listed(address)


@pytest.mark.parametrize("token", ["", "stranger"])
@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("owner/gated", "is gated: ask for access"),
        ("owner/private", "was not found.*set HF_TOKEN"),
        ("owner/nothing", "was not found"),
        ("owner/forbidden", "the Hub refuses"),
        ("owner/set@v9", "names no revision"),
        ("owner/set@" + "d" * 40, "names no revision"),
        ("owner/set/elsewhere", "has no Parquet files"),
        ("owner/set#other", f"choose {SET}#cropped or {SET}#full"),
        ("owner/a--b", "not a Hub address"),
        ("set", "not a Hub address"),
    ],
)
def test_each_refusal_names_its_cause(listed, monkeypatch, token, address, message):
    monkeypatch.setenv("HF_TOKEN", token)
    with pytest.raises(InputError, match=message):
        listed(f"hf://datasets/{address}")


@pytest.mark.parametrize("name", ["gated", "private"])
def test_a_token_opens_a_closed_set(listed, monkeypatch, name):
    monkeypatch.setenv("HF_TOKEN", "member")
    assert len(listed(f"hf://datasets/owner/{name}").entries) == 30
