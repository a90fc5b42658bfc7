import io
import subprocess
import sys

import pytest
from PIL import Image

from hke_jax.ui.app import create_app
from tests.picture_files import plain, write_folder, write_zip

TOKEN = {"token": "secret"}


@pytest.fixture
def client(start, tmp_path):
    pictures = {f"{tone}.png": plain(tone, size=(1000, 500)) for tone in (10, 20, 30)}
    folder = write_folder(tmp_path / "items", pictures | {"notes.txt": b"private"})
    return create_app(start(folder), "secret").test_client()


@pytest.mark.parametrize("query", [{}, {"token": "wrong"}, {"token": "猫"}])
def test_nothing_is_served_without_the_token(client, query):
    for method, path in (("GET", "/"), ("GET", "/items/0/tile"), ("POST", "/api/about")):
        assert client.open(path, method=method, query_string=query, json={}).status_code == 403


def test_the_page_may_load_nothing_from_elsewhere(client):
    response = client.get("/", query_string=TOKEN)
    policy = response.headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'") and "unsafe" not in policy and "http" not in policy
    assert response.headers["Referrer-Policy"] == "no-referrer"


def test_a_picture_is_served_small(client):
    picture = Image.open(io.BytesIO(client.get("/items/1/tile", query_string=TOKEN).data))
    assert (picture.size, picture.getpixel((0, 0))) == ((192, 96), (20, 20, 20))


@pytest.mark.parametrize(
    "path", ["/items/3/tile", "/items/-1/tile", "/items/0/notes.txt", "/items/../notes.txt", "/study.sqlite"]
)
def test_no_other_file_is_served(client, path):
    assert client.get(path, query_string=TOKEN).status_code == 404


@pytest.mark.parametrize(("name", "body"), [("close", "{}"), ("question", "[]"), ("question", "{")])
def test_a_malformed_call_gets_one_line(client, name, body):
    response = client.post(f"/api/{name}", query_string=TOKEN, data=body, content_type="application/json")
    assert response.status_code == 400 and "reload the page" in response.json["error"]


@pytest.mark.parametrize("write", [write_folder, write_zip])
def test_clips_are_served_by_range(start, tmp_path, write):
    clips = {f"{number}.mp4": bytes(range(number, 200)) for number in range(3)}
    client = create_app(start(write(tmp_path / "clips", clips)), "secret").test_client()
    response = client.get("/items/1/card", query_string=TOKEN, headers={"Range": "bytes=100-102"})
    assert (response.status_code, response.mimetype, response.data) == (
        206,
        "video/mp4",
        bytes([101, 102, 103]),
    )
    assert response.headers["Content-Range"] == "bytes 100-102/199"


def test_importing_the_package_loads_no_web_code():
    code = "import sys, hke_jax; print({'flask', 'waitress', 'anywidget', 'hke_jax.ui'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
