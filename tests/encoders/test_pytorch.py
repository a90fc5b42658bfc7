"""Tiny models of other architectures, which only PyTorch runs."""

import json
import sys

import numpy as np
import pytest
from PIL import Image

from hke_jax import Study
from hke_jax.errors import InputError
from tests import tiny_models
from tests.picture_files import write_folder
from tests.ui.samples import tone

SIZES = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 12}
TEXTS = ["a red cat", "a blue dog", "car"]
PICTURES = np.random.default_rng(0).integers(0, 256, (3, 16, 16, 3), np.uint8)


@pytest.fixture
def library():
    found = pytest.importorskip("transformers", reason="needs the extra `torch`")
    found.set_seed(0)
    return found


def features(tmp_path, items, **config):
    with Study.create(tmp_path / "study", items, config) as study:
        return study.catalogue.inputs()[1].features


def saved(folder, *parts):
    for part in parts:
        part.save_pretrained(folder)
    return str(folder)


def tokenizer(library, folder):
    tiny_models.write_bert(folder)
    return library.PreTrainedTokenizerFast(
        tokenizer_file=str(folder / "tokenizer.json"), pad_token="[PAD]", model_max_length=8
    )


def test_mpnet_follows_its_prompt_and_reads_long_texts_whole(tmp_path, library):
    from sentence_transformers import SentenceTransformer

    network = library.MPNetModel(library.MPNetConfig(vocab_size=8, **SIZES))
    reference = SentenceTransformer(saved(tmp_path, tokenizer(library, tmp_path), network))
    reference.prompts, reference.default_prompt_name = {"kind": "blue "}, "kind"
    reference.save(model := str(tmp_path / "model"), create_model_card=False)
    found = features(tmp_path, [*TEXTS, "cat " * 6 + "dog " * 6], text_backbone=model)
    expected = reference.encode([*TEXTS, "cat " * 6, "dog " * 6], normalize_embeddings=True)
    np.testing.assert_allclose(found[:3], expected[:3], atol=1e-5)
    assert found[3] @ expected[3:].sum(0) / np.linalg.norm(expected[3:].sum(0)) > 0.9999


def test_a_vit_saved_with_a_classifier_gives_its_class_token_and_no_random_pooler(tmp_path, library):
    network = library.ViTForImageClassification(library.ViTConfig(image_size=16, patch_size=8, **SIZES))
    processor = library.ViTImageProcessorPil(size={"height": 16, "width": 16})
    tokens = network.vit(**processor(list(PICTURES), return_tensors="pt")).last_hidden_state
    found = features(tmp_path, PICTURES, backbone=saved(tmp_path / "model", network, processor))
    np.testing.assert_allclose(found, tokens[:, 0].detach(), atol=1e-5)


def test_siglip_gives_its_tower_for_the_kind_of_item(tmp_path, library):
    towers = {
        "vision_config": SIZES | {"image_size": 16, "patch_size": 8},
        "text_config": SIZES | {"vocab_size": 8},
    }
    network = library.SiglipModel(library.SiglipConfig(**towers))
    processor = library.SiglipImageProcessorPil(size={"height": 16, "width": 16})
    expected = network.vision_model(**processor([*map(Image.fromarray, PICTURES)], return_tensors="pt"))
    words = tokenizer(library, tmp_path)
    model = saved(tmp_path / "model", network, library.SiglipProcessor(processor, words))
    found = features(tmp_path / "pictures", PICTURES, backbone=model)
    np.testing.assert_allclose(found, expected.pooler_output.detach(), atol=1e-5)
    expected = network.text_model(
        **words(TEXTS, padding="max_length", return_tensors="pt")
    ).pooler_output.detach()
    found = features(tmp_path / "texts", TEXTS, text_backbone=model)
    np.testing.assert_allclose(found, expected / expected.norm(dim=1, keepdim=True), atol=1e-5)


def test_whisper_gives_the_mean_of_its_middle_layer_over_what_is_heard(tmp_path, library):
    from hke_jax.data.clips import excerpts

    sizes = {"d_model": 8, "encoder_layers": 2, "decoder_layers": 1, "max_source_positions": 250}
    sizes |= {
        f"{side}_{name}": 2 for side in ("encoder", "decoder") for name in ("attention_heads", "ffn_dim")
    }
    network = library.WhisperModel(library.WhisperConfig(**sizes))
    extractor = library.WhisperFeatureExtractor(chunk_length=5)
    folder = write_folder(
        tmp_path / "sounds", {"a.wav": tone(440, 1), "b.wav": tone(880, 7), "c.wav": tone(9, 0.01)}
    )
    with (folder / "a.wav").open("rb") as file:
        inputs = extractor(excerpts(file, 16_000, 5, 1), sampling_rate=16_000, return_tensors="pt")
    middle = network.encoder(**inputs, output_hidden_states=True).hidden_states[1]
    found = features(tmp_path, folder, audio_backbone=saved(tmp_path / "model", network, extractor))
    np.testing.assert_allclose(found[0], middle[0, :50].mean(0).detach(), atol=1e-5)
    assert found.shape == (3, 8) and np.isfinite(found).all()


def test_a_model_of_another_kind_or_with_its_own_code_starts_no_study(tmp_path, library):
    model = saved(tmp_path, tokenizer(library, tmp_path), library.MPNetModel(library.MPNetConfig(**SIZES)))
    with pytest.raises(InputError, match=r"Cannot encode these items with .*--config\.backbone"):
        features(tmp_path, PICTURES, backbone=model)
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nclass Module: pass")
    (tmp_path / "modules.json").write_text(json.dumps([{"name": "0", "path": "", "type": "own.Module"}]))
    with pytest.raises(InputError, match="Cannot encode"):
        features(tmp_path, TEXTS, text_backbone=model)
    assert not (tmp_path / "ran").exists() and not list(tmp_path.glob("study/*"))


def test_without_pytorch_such_a_model_names_the_extra_and_starts_no_study(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    (tmp_path / "config.json").write_text('{"model_type": "mpnet"}')
    with pytest.raises(InputError, match=r"needs PyTorch; install hke_jax\[torch\]"):
        features(tmp_path, TEXTS, text_backbone=str(tmp_path))
    assert not list(tmp_path.glob("study/*"))
