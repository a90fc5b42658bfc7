import contextlib
import http.client
import inspect
import io
import itertools
import json
import subprocess
import sys
import urllib.parse
from types import SimpleNamespace

import pytest
from PIL import Image

from hke_jax.ui.server.app import MAX_REQUEST_BYTES, create_app
from hke_jax.ui.server.serving import _most_connections, serve
from tests.browsing import serving, with_token
from tests.picture_files import plain, write_folder, write_zip
from tests.waiting import eventually

TOKEN = with_token("secret")


@pytest.fixture
def client(start, tmp_path):
    pictures = {f"{tone}.png": plain(tone, size=(1000, 500)) for tone in (10, 20)}
    Image.new("RGB", (900, 900)).save(tagged := io.BytesIO(), "JPEG", comment="Turdus", xmp=b"Turdus")
    pictures["30.jpg"] = tagged.getvalue()
    folder = write_folder(tmp_path / "items", pictures | {"notes.txt": b"private"})
    return create_app(start(folder), "secret").test_client()


@pytest.mark.parametrize("headers", [{}, with_token("wrong"), with_token("é")])
def test_nothing_of_the_study_is_served_without_the_token(client, headers):
    for method, path in (("GET", "/items/0/tile"), ("POST", "/api/about")):
        assert client.open(path, method=method, headers=headers, json={}).status_code == 403


def test_the_page_may_load_nothing_from_elsewhere(client):
    response = client.get("/", headers=TOKEN)
    policy = response.headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'") and "unsafe" not in policy and "http" not in policy
    assert response.headers["Referrer-Policy"] == "no-referrer"


def test_a_picture_is_served_small_and_without_its_tags(client):
    assert b"Turdus" not in client.get("/items/2/zoom", headers=TOKEN).data
    picture = Image.open(io.BytesIO(client.get("/items/1/tile", headers=TOKEN).data))
    assert (picture.size, picture.getpixel((0, 0))) == ((192, 96), (20, 20, 20))


@pytest.mark.parametrize(
    "path", ["/items/3/tile", "/items/-1/tile", "/items/0/notes.txt", "/items/../notes.txt", "/study.sqlite"]
)
def test_no_other_file_is_served(client, path):
    assert client.get(path, headers=TOKEN).status_code == 404


@pytest.mark.parametrize(("name", "body"), [("close", "{}"), ("question", "[]"), ("question", "{")])
def test_a_malformed_call_gets_one_line(client, name, body):
    response = client.post(f"/api/{name}", headers=TOKEN, data=body, content_type="application/json")
    assert response.status_code == 400 and "reload the page" in response.json["error"]


@pytest.mark.oldest
@pytest.mark.parametrize("is_chunked", [False, True])
def test_too_large_a_request_is_told_so_and_its_connection_lives_on(start, is_chunked):
    body = b" " * (2 * MAX_REQUEST_BYTES)
    with (
        serving(create_app(start(), "secret")) as url,
        contextlib.closing(http.client.HTTPConnection(urllib.parse.urlsplit(url).netloc)) as connection,
    ):
        headers = TOKEN | {"Content-Type": "application/json"}
        connection.request("POST", "/api/about", iter([body]) if is_chunked else body, headers)
        told = json.load(response := connection.getresponse())
        assert (response.status, told["later"]) == (413, False) and "16 MB" in told["error"]
        connection.request("POST", "/api/about", "{}", headers)
        assert connection.getresponse().status == 200


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such limit")
@pytest.mark.parametrize(
    ("hard", "connections", "raised"), [(-1, 600, [1928]), (1028, 300, [1028]), (256, 42, [])]
)
def test_connections_never_outnumber_the_open_files(monkeypatch, hard, connections, raised):
    asked = []
    monkeypatch.setattr("resource.RLIM_INFINITY", -1)
    monkeypatch.setattr("resource.getrlimit", lambda kind: (256, hard))
    monkeypatch.setattr("resource.setrlimit", lambda kind, limits: asked.append(limits[0]))
    assert (_most_connections(), asked) == (connections, raised)
    monkeypatch.setattr("sys.platform", "win32")
    assert _most_connections() < 512


def test_a_failure_is_logged_without_the_token_and_tells_the_visitor_nothing(client, monkeypatch, caplog):
    monkeypatch.setattr("hke_jax.ui.service.open_media", lambda *_: {}["a private path"])
    response = client.get("/items/1/tile", headers=TOKEN)
    assert (response.status_code, response.headers["Cache-Control"]) == (500, "no-store")
    assert "a private path" not in response.text
    assert "a private path" in caplog.text and "secret" not in caplog.text
    assert client.get("/api/about", headers=TOKEN).status_code == 405


def test_no_argument_of_any_call_makes_the_server_fail(start, grouped):
    service = start(grouped(), kind="screens")
    client, calls = create_app(service, "secret").test_client(), service._calls
    tree = eventually(lambda: service.call("tree", {"owner": ""})["tree"])
    sound = dict.fromkeys(["node", "item", "question", "reply", "edit", "choice", "seconds", "visit"], 1)
    sound |= {name: [1] for name in ("nodes", "items", "examples", "edits", "answer")}
    sound |= {"owner": "", "person": "ann", "name": "x", "listing": {}}
    sound |= {"parent": 0, "start": 0}
    wrong = [None, True, -1, 2**62, 2**70, 0.5, "\ud800\0", [], [-1], [2**62], [[1]], {"node": -1}, {"x": 1}]
    for name, call in calls.items():
        parameters = inspect.signature(call).parameters
        for parameter, value in itertools.product(parameters, wrong):
            body = {
                key: each for key, each in (sound | {"version": tree["version"]}).items() if key in parameters
            }
            response = client.post(f"/api/{name}", headers=TOKEN, json=body | {parameter: value})
            assert response.status_code in (200, 400), (name, parameter, value)
        assert client.post(f"/api/{name}", headers=TOKEN, json={"unknown": 1}).status_code == 400


def test_only_an_address_that_names_a_pictures_content_may_be_cached(client):
    [item, *_] = client.post("/api/screen", headers=TOKEN, json={"person": "ann"}).json["question"]["items"]
    for query, is_kept in (({"digest": item["digest"]}, True), ({"digest": "earlier"}, False), ({}, False)):
        control = client.get(f"/items/{item['id']}/card", headers=TOKEN, query_string=query).cache_control
        assert (bool(control.max_age), bool(control.no_store)) == (is_kept, not is_kept)


def test_an_unwritable_address_file_gets_a_sentence_and_the_page_is_served(
    start, monkeypatch, caplog, capsys
):
    service = start()
    (service.study.workdir / "server.json").mkdir()
    monkeypatch.setattr(
        "hke_jax.ui.server.serving.make_server", lambda app, listener: SimpleNamespace(run=list)
    )
    monkeypatch.setattr("sys.setswitchinterval", float)
    serve(service, "127.0.0.1", 0)
    [record] = caplog.records
    assert "server.json (Is a directory), so the address will change" in record.getMessage()
    assert capsys.readouterr().out.startswith("Open http://127.0.0.1:")


@pytest.mark.parametrize("write", [write_folder, write_zip])
def test_clips_are_served_by_range(start, tmp_path, write):
    clips = {f"{number}.mp4": bytes(range(number, 200)) for number in range(3)}
    client = create_app(start(write(tmp_path / "clips", clips)), "secret").test_client()
    response = client.get("/items/1/card", headers=TOKEN | {"Range": "bytes=100-102"})
    assert (response.status_code, response.mimetype, response.data) == (
        206,
        "video/mp4",
        bytes([101, 102, 103]),
    )
    assert response.headers["Content-Range"] == "bytes 100-102/199"


def test_importing_the_package_loads_no_web_code():
    code = (
        "import sys, hke_jax; print({'werkzeug', 'waitress', 'anywidget', 'hke_jax.ui'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
