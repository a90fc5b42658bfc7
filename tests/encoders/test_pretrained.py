"""The expected values are those of Dinov2Model and BertModel in `transformers` 5.27, under PyTorch."""

import huggingface_hub
import numpy as np
import pytest

from hke_jax.config import Config
from hke_jax.encoders import dinov2, sentence
from hke_jax.errors import InputError
from tests import tiny_models


def from_the_hub(encode, model, inputs):
    try:
        return encode(model, inputs)
    except InputError as error:
        if "Cannot download" not in str(error):
            raise
        pytest.skip(f"needs {model}, and the hub cannot be reached")


def test_dinov2_agrees_with_the_reference_on_a_tiny_model(tmp_path):
    features = dinov2.encode(tiny_models.write_dinov2(tmp_path), tiny_models.patterns()[[0, 1, 1, 1, 0]])
    expected = np.array([[0.3876, 0.2653, -0.2198, 1.5278], [0.3134, 0.3126, -0.2628, 1.3109]])
    np.testing.assert_allclose(features[:, :4], expected[[0, 1, 1, 1, 0]], atol=2e-3)


def test_dinov2_small_agrees_with_the_reference():
    features = from_the_hub(dinov2.encode, Config().backbone, tiny_models.patterns())
    expected = [[1.8606, 1.1112, -2.7112, -5.9827], [2.1597, 1.2803, 3.1813, -0.9272]]
    np.testing.assert_allclose(features[:, :4], expected, atol=2e-2)


def test_bert_agrees_with_the_reference_on_a_tiny_model_however_it_is_padded(tmp_path):
    model = tiny_models.write_bert(tmp_path)
    expected = [[0.3887, 0.0428, 0.1345, -0.5456], [0.3745, -0.0768, -0.1446, -0.4551]]
    np.testing.assert_allclose(
        sentence.encode(model, ["a red cat", "dog " * 400])[:, :4], expected, atol=1e-3
    )
    np.testing.assert_allclose(sentence.encode(model, ["a red cat"])[:, :4], expected[:1], atol=1e-3)


def test_minilm_agrees_with_the_reference():
    texts = ["a red cat", "A violin is a wooden string instrument.", "Ø 猫 naïve"]
    expected = [[0.0635, 0.0153, -0.0505], [0.0006, -0.0363, 0.0049], [-0.0335, 0.0989, 0.04]]
    np.testing.assert_allclose(
        from_the_hub(sentence.encode, Config().text_backbone, texts)[:, :3], expected, atol=1e-3
    )


def test_with_no_network_one_line_names_the_setting_that_needs_none(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(InputError, match=r"^Cannot download .* network.*--config.backbone=pixels\.$"):
        dinov2.load(Config().backbone)


def test_a_wrong_model_folder_is_named(tmp_path):
    with pytest.raises(InputError, match="is no folder"):
        dinov2.load(str(tmp_path / "absent"))
    with pytest.raises(InputError, match=r"has no config\.json"):
        dinov2.load(str(tmp_path))
    with pytest.raises(InputError, match="not a plain dinov2 model"):
        dinov2.load(tiny_models.write_bert(tmp_path))
    (tmp_path / "model.safetensors").write_text("a pointer to the real file")
    with pytest.raises(InputError, match="Cannot read"):
        sentence.load(str(tmp_path))
