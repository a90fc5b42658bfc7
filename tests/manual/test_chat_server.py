"""The chat participant against llama.cpp's server and a tiny model: the protocol, not the quality."""

import contextlib
import http.client
import json
import os
import platform
import shutil
import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

from hke_jax import Chat, InputError, Study, ask_program
from hke_jax.study.programs.proposals import proposal_count
from tests.scripted import scripted, tree_of
from tests.waiting import eventually

MODEL, KEY = "HuggingFaceTB/SmolLM2-135M-Instruct", "test-key"
TEXTS = ["I lost my card", "My card is gone", "Where is my refund?", "Refund me"]


def write_gguf(path):
    """The server reads only its own format."""
    import gguf
    from safetensors.flax import load_file

    config, tokenizer, chat = (
        json.loads(Path(hf_hub_download(MODEL, f"{name}.json")).read_bytes())
        for name in ("config", "tokenizer", "tokenizer_config")
    )
    heads, shared, layers = (
        config[f"num_{n}"] for n in ("attention_heads", "key_value_heads", "hidden_layers")
    )
    writer, vocabulary = gguf.GGUFWriter(path, "llama"), tokenizer["model"]["vocab"]
    special = {each["content"] for each in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    for key, value in {
        "block_count": layers,
        "context_length": config["max_position_embeddings"],
        "embedding_length": config["hidden_size"],
        "feed_forward_length": config["intermediate_size"],
        "head_count": heads,
        "head_count_kv": shared,
        "layer_norm_rms_eps": config["rms_norm_eps"],
        "rope_freq_base": config["rope_theta"],
        "tokenizer_model": "gpt2",
        "tokenizer_pre": "smollm",
        "token_list": tokens,
        "token_types": [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens],
        "token_merges": tokenizer["model"]["merges"],
        "bos_token_id": config["bos_token_id"],
        "eos_token_id": config["eos_token_id"],
        "chat_template": chat["chat_template"],
    }.items():
        getattr(writer, f"add_{key}")(value)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    for name, tensor in load_file(hf_hub_download(MODEL, "model.safetensors")).items():
        array = np.asarray(tensor).astype(np.float32)
        if count := {"q_proj": heads, "k_proj": shared}.get(name.split(".")[-2]):
            # Its rotary embedding pairs neighbouring coordinates, and not the halves of a head.
            array = array.reshape(count, 2, -1, array.shape[1]).swapaxes(1, 2).reshape(array.shape)
        writer.add_tensor(
            names.get_name(name, [".weight"]), array.astype(np.float16) if array.ndim > 1 else array
        )
    writer.write_header_to_file(), writer.write_kv_data_to_file(), writer.write_tensors_to_file()
    writer.close()


def is_ready(port):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        try:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
        except ConnectionError:
            return False


@pytest.fixture
def address(tmp_path):
    if not shutil.which("llama-server") and not (os.environ.get("CI") and platform.machine() == "x86_64"):
        pytest.skip("llama.cpp's llama-server is not on PATH")
    try:
        write_gguf(model := tmp_path / "model.gguf")
    except OSError as error:
        pytest.skip(f"{MODEL} cannot be downloaded: {error}")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = f"llama-server --host 127.0.0.1 --port {port} --api-key {KEY} --ctx-size 1024 --parallel 1"
    command += " --threads 1 --temp 0 --no-warmup --offline --model"
    with (log := tmp_path / "log").open("w") as file:
        server = subprocess.Popen([*command.split(), model], stdout=file, stderr=file)
    try:
        eventually(lambda: server.poll() is not None or is_ready(port))
        assert server.poll() is None, log.read_text()
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.kill(), server.wait(), model.unlink()


@pytest.mark.manual
def test_a_real_server_answers_each_kind_of_request(address, tmp_path, monkeypatch):
    strategy, chats = scripted(lambda evidence: tree_of(4, [0, 1], [2, 3])), []
    with Study.create(tmp_path / "study", TEXTS, features=np.eye(4), strategy=strategy) as study:
        for key in ("wrong", KEY):
            monkeypatch.setenv("HKE_API_KEY", key)
            chats.append(Chat("smol", address, timeout=600))
        with pytest.raises(InputError, match="replied 401"):
            ask_program(study, chats[0])
        for count, kind in enumerate(("triplet", "check", "sort"), 1):
            study.change_settings(kinds=kind)
            replies = ask_program(study, chats[1], count, group_by="what the customer wants")
            assert (replies.answered, replies.skipped) == (count, 0)
        assert [each.kind for each in study.screen_answers()[0]] == ["triplet", "check", "sort"]
        assert proposal_count(study.database) >= 2 and "model-labelled" in study.label_basis()
        assert chats[1].meter.used.tokens > 400
