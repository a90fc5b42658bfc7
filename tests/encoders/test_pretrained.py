"""The expected values are those of Dinov2Model and BertModel in `transformers` 5.27, under PyTorch, and
of `sentence-transformers` 6.3.
"""

import jax
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from hke_jax.config import Config
from hke_jax.encoders import dinov2, sentence
from hke_jax.encoders.hub import ModelFiles
from hke_jax.encoders.language import ENGLISH, MULTILINGUAL
from hke_jax.encoders.pooling import read_pooling
from hke_jax.errors import InputError
from tests import tiny_models


def from_the_hub(encode, model, inputs):
    try:
        return encode(model, inputs)
    except InputError as error:
        if "Cannot download" not in str(error):
            raise
        pytest.skip(f"needs {model}, and the hub cannot be reached")


@pytest.mark.oldest
def test_dinov2_agrees_with_the_reference_on_a_tiny_model(tmp_path):
    features = dinov2.encode(tiny_models.write_dinov2(tmp_path), tiny_models.patterns()[[0, 1, 1, 1, 0]])
    expected = np.array([[0.3876, 0.2653, -0.2198, 1.5278], [0.3134, 0.3126, -0.2628, 1.3109]])
    np.testing.assert_allclose(features[:, :4], expected[[0, 1, 1, 1, 0]], atol=2e-3)


def test_dinov2_small_agrees_with_the_reference():
    features = from_the_hub(dinov2.encode, Config().backbone, tiny_models.patterns())
    expected = [[1.8606, 1.1112, -2.7112, -5.9827], [2.1597, 1.2803, 3.1813, -0.9272]]
    np.testing.assert_allclose(features[:, :4], expected, atol=2e-2)


@pytest.mark.oldest
def test_bert_agrees_with_the_reference_on_a_tiny_model_however_it_is_padded(tmp_path):
    model = tiny_models.write_bert(tmp_path)
    expected = [[0.3887, 0.0428, 0.1345, -0.5456], [0.3745, -0.0768, -0.1446, -0.4551]]
    np.testing.assert_allclose(
        sentence.encode(model, ["a red cat", "dog " * 400], first_tokens=256)[:, :4], expected, atol=1e-3
    )
    np.testing.assert_allclose(sentence.encode(model, ["a red cat"])[:, :4], expected[:1], atol=1e-3)


def test_minilm_agrees_with_the_reference():
    texts = ["a red cat", "A violin is a wooden string instrument.", "Ø 猫 naïve"]
    expected = [[0.0635, 0.0153, -0.0505], [0.0006, -0.0363, 0.0049], [-0.0335, 0.0989, 0.04]]
    np.testing.assert_allclose(from_the_hub(sentence.encode, ENGLISH, texts)[:, :3], expected, atol=1e-3)


@pytest.mark.manual  # It downloads 480 MB.
def test_the_multilingual_model_agrees_with_the_reference_and_joins_languages():
    sentence._network.cache_clear()  # The manual's examples put a tiny model under this name.
    texts = ["Ich habe meine Karte verloren.", "我的卡丢了。", "Где мой возврат?"]
    english = ["I lost my card.", "Where is my refund?"]
    features = from_the_hub(sentence.encode, MULTILINGUAL, texts + english)
    expected = [[0.03, 0.0202, -0.0102], [0.027, 0.0401, -0.0296], [0.0488, -0.0349, 0.0685]]
    np.testing.assert_allclose(features[:3, :3], expected, atol=1e-3)
    assert (features[:3] @ features[3:].T).argmax(axis=1).tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("modes", "dense", "expected"),
    [
        (["cls_token"], False, [0.4999, 0.0578, 0.1141]),
        (["max_tokens"], False, [0.4586, 0.061, 0.1949]),
        (["weightedmean_tokens"], False, [0.3374, 0.0432, 0.123]),
        (["lasttoken"], False, [0.2243, 0.0601, 0.0582]),
        (["mean_sqrt_len_tokens", "cls_token"], False, [0.256, 0.0296, 0.0584]),
        (["cls_token"], True, [-0.4481, -0.6228, 0.6382]),
    ],
)
def test_a_model_pools_as_its_files_say(tmp_path, modes, dense, expected):
    model = tiny_models.write_bert(tmp_path)
    tiny_models.write_pooling(tmp_path, *modes, dense=dense)
    np.testing.assert_allclose(sentence.encode(model, ["a red cat"])[0, :3], expected, atol=1e-3)


def test_pooling_is_read_in_its_newer_form_and_refused_if_unknown(tmp_path):
    tiny_models.write_pooling(tmp_path)
    (tmp_path / "modules.json").unlink()
    (tmp_path / "1_Pooling/config.json").write_text('{"pooling_mode": "cls"}')
    assert read_pooling(ModelFiles(str(tmp_path), "")).modes == ("cls",)
    (tmp_path / "1_Pooling/config.json").write_text('{"pooling_mode": "median"}')
    with pytest.raises(InputError, match=r"Cannot follow how .* pools its tokens .*median"):
        read_pooling(ModelFiles(str(tmp_path), ""))
    (tmp_path / "modules.json").write_text('[{"type": "models.LSTM", "path": "1_LSTM"}]')
    with pytest.raises(InputError, match="LSTM"):
        read_pooling(ModelFiles(str(tmp_path), ""))


def test_the_weight_names_of_the_first_bert_models_are_read(tmp_path):
    def older(name):
        return "bert." + name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")

    model, weights = tiny_models.write_bert(tmp_path), tmp_path / "model.safetensors"
    save_file({older(name): tensor.copy() for name, tensor in load_file(weights).items()}, weights)
    features = sentence.encode(model, ["a red cat"])
    np.testing.assert_allclose(features[0, :3], [0.3887, 0.0428, 0.1345], atol=1e-3)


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


def test_texts_that_share_a_row_do_not_see_each_other(tmp_path):
    model = tiny_models.write_bert(tmp_path)
    tiny_models.write_pooling(tmp_path, "cls_token", "max_tokens", "weightedmean_tokens", "lasttoken")
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(tiny_models.WORDS[2:], size)) for size in [0, *[1] * 20, *range(2, 33, 3)]]
    alone = np.concatenate([sentence.encode(model, [text]) for text in texts])
    np.testing.assert_allclose(sentence.encode(model, texts), alone, atol=1e-5)


def test_the_blocks_can_be_run_in_ranges(tmp_path):
    module, params = sentence.load(model := tiny_models.write_bert(tmp_path))
    tokens = np.array([[2, 3, 5, 0]])

    @jax.jit
    def in_parts(mask):
        network = module.bind({"params": params})
        first = network.blocks(network.embed(tokens, mask), mask, 0, 1)
        return network.pool(network.blocks(first, mask, 1), mask)

    np.testing.assert_allclose(in_parts(tokens > 0), sentence.encode(model, ["a red cat"]), atol=1e-5)
