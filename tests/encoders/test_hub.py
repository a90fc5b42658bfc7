"""Models by name, from a hub on loopback."""

import hashlib
import http.server
import threading
import uuid

import huggingface_hub
import pytest

from hke_jax import Study
from hke_jax.encoders import hub, sentence
from hke_jax.errors import InputError
from tests import tiny_models


class Hub(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        path = self.server.folder / self.path.split("/", 5)[-1]
        missing = (404, "EntryNotFound") if not path.is_file() else (200, "")
        status, code = (503, "") if path.name == self.server.failing else self.server.refusal or missing
        content = path.read_bytes() if status == 200 else b""
        self.send_response(status)
        etag = hashlib.sha1(content).hexdigest()
        headers = {"X-Repo-Commit": "a" * 40, "ETag": etag, "Content-Length": len(content)}
        for name, value in (headers | ({"X-Error-Code": code} if code else {})).items():
            self.send_header(name, value)
        self.end_headers()
        return content

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def served(tmp_path, monkeypatch):
    """It has one tiny BERT under every name."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, server.refusal, server.model = tmp_path, None, f"lab/{uuid.uuid4().hex}"
        server.failing = None
        tiny_models.write_bert(tmp_path)
        address = f"http://127.0.0.1:{server.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", address)
        monkeypatch.setattr(huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("refusal", "words"),
    [
        ((429, ""), "429, too many requests.*wait"),
        ((503, ""), "answers 503.*later"),
        ((403, ""), "refuses with 403"),
        ((403, "GatedRepo"), "is gated"),
        ((404, "RepoNotFound"), "no model on the hub"),
        ((404, ""), r"has no config\.json"),
    ],
)
def test_a_refusal_of_the_hub_is_named(served, refusal, words):
    served.refusal = refusal
    with pytest.raises(InputError, match=words) as raised:
        sentence.load(served.model)
    assert "network" not in str(raised.value)


@pytest.mark.parametrize("modes", [(), ("cls_token",)])
def test_a_model_that_was_downloaded_once_needs_no_hub(served, modes):
    if modes:
        tiny_models.write_pooling(served.folder, *modes)
    pooling = sentence.load(served.model)[0].pooling
    assert pooling.modes == (("cls",) if modes else ("mean",))
    served.refusal = 429, ""
    hub._exists.cache_clear()
    assert sentence.load(served.model)[0].pooling == pooling


def test_a_failed_download_of_the_pooling_is_an_error_and_not_the_mean(served, tmp_path):
    tiny_models.write_pooling(served.folder, "cls_token")
    served.failing = "modules.json"
    with pytest.raises(InputError, match=r"Cannot download modules\.json .* 503"):
        Study.create(tmp_path / "study", ["a", "cat", "dog"], {"text_backbone": served.model})


def test_with_no_network_one_line_names_the_setting_that_needs_none(tmp_path, monkeypatch):
    hub._exists.cache_clear()
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(InputError, match=r"^Cannot download .* network.*--config.backbone=pixels\.$"):
        Study.create(tmp_path / "study", tiny_models.patterns(8)[[0, 1, 1]])
    assert not list(tmp_path.glob("study/*"))
