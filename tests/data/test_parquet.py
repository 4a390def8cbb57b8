import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from commands import as_json, refusal
from pictures import encoded, textures, write_files

from archfront import InputError

IMAGES = textures(30, (8, 8, 3))
NAMES = ["plane", "car", "bird"]


def parquet(rows, columns=("label",), withheld=False):
    cells = {"img": [{"bytes": encoded(IMAGES[n]), "path": None} for n in rows]}
    cells |= {name: [-1 if withheld else (n + shift) % 3 for n in rows] for shift, name in enumerate(columns)}
    features = {"img": {"_type": "Image"}} | {name: {"names": NAMES, "_type": "ClassLabel"} for name in columns}
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(cells, metadata={"huggingface": json.dumps({"info": {"features": features}})}), sink)
    return sink.getvalue().to_pybytes()


def expected(rows, shift=0):
    return {(NAMES[(n + shift) % 3], IMAGES[n].tobytes()) for n in rows}


FILES = {
    "train-00000-of-00002.parquet": parquet(range(12)),
    "train-00001-of-00002.parquet": parquet(range(12, 24)),
    "test-00000-of-00001.parquet": parquet(range(24, 30)),
}


def test_shards_splits_and_class_names(read, contents, tmp_path):
    dataset = read(write_files(tmp_path / "data", FILES).parent)
    assert (contents(dataset), contents(dataset, "test")) == (expected(range(30)), expected(range(24, 30)))


def test_two_label_columns_need_a_choice(read, contents, tmp_path):
    path = write_files(tmp_path, {"all.parquet": parquet(range(30), ["fine_label", "coarse_label"])}) / "all.parquet"
    with pytest.raises(InputError, match="--label-column 'fine_label' or --label-column 'coarse_label'"):
        read(path)
    assert contents(read(path, label_column="coarse_label")) == expected(range(30), shift=1)


def test_a_test_split_with_withheld_labels_gives_way_to_a_held_out_one(read, tmp_path):
    dataset = read(
        write_files(tmp_path, FILES | {"test-00000-of-00001.parquet": parquet(range(24, 30), withheld=True)})
    )
    assert (len(dataset.skipped), dataset.held_out) == (6, ["test", "validation"])


def test_a_cut_file_is_refused(read, tmp_path):
    with pytest.raises(InputError, match=r"train\.parquet is not a whole Parquet file"):
        read(write_files(tmp_path, {"train.parquet": parquet(range(30))[:-20]}))


@pytest.fixture
def hub(tmp_path):
    """The environment for a mock of the Hub on loopback, and the files that were fetched from it."""
    files = {f"cropped/{name}": content for name, content in FILES.items()}
    files |= {"cropped/extra-00000-of-00001.parquet": b"large", "full/train-00000-of-00001.parquet": b"other"}
    fetched = []

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            path, status = unquote(urlsplit(self.path).path), 200
            if path.startswith("/api/datasets/owner/digits/tree/"):
                body = json.dumps(
                    [{"type": "file", "path": n, "size": len(c), "oid": "0"} for n, c in files.items()]
                ).encode()
            elif path.startswith("/datasets/owner/digits/resolve/"):
                body = files[name := path.split("/", 6)[6]]
                fetched.append(name)
            else:
                body, status = b"", 404
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.send_header(*(("X-Repo-Commit", "a" * 40) if status == 200 else ("X-Error-Code", "RepoNotFound")))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        yield (
            {"HF_ENDPOINT": endpoint, "HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "0", "no_proxy": "127.0.0.1"},
            fetched,
        )
        server.shutdown()


def test_from_the_hub_only_the_three_splits_are_downloaded(hub):
    env, fetched = hub
    found = as_json("inspect", "hf://datasets/owner/digits/cropped", env=env)
    assert (found["classes"], found["splits"]["test"]) == (dict.fromkeys(NAMES, 10), 6)
    assert set(fetched) == {f"cropped/{name}" for name in FILES}


def test_an_unclear_or_wrong_hub_address_is_refused(hub):
    env, fetched = hub
    assert "choose hf://datasets/owner/digits/cropped or " in refusal("inspect", "hf://datasets/owner/digits", env=env)
    assert "was not found" in refusal("inspect", "hf://datasets/owner/nothing", env=env)
    assert not fetched


def test_a_split_column(read, contents, tmp_path):
    table = pq.read_table(pa.BufferReader(parquet(range(30))))
    pq.write_table(table.append_column("split", [["train"] * 25 + ["test"] * 5]), tmp_path / "all.parquet")
    assert contents(read(tmp_path), "test") == expected(range(25, 30))
