import json

import numpy as np
import pytest
from tokenizers import Tokenizer, processors

from hke_jax.data.items import load_items
from hke_jax.encoders import language, sentence
from hke_jax.encoders.backbones import backbone_of
from hke_jax.encoders.spec import BackboneSpec
from tests import tiny_models

ENGLISH = ["My card has not arrived.", "Kitchenware", "Turdus merula", "12,50", "", "sushi near me"]


def write(folder, name, **settings):
    (folder / f"{name}.json").write_text(json.dumps(settings))


@pytest.mark.oldest
@pytest.mark.parametrize(
    "foreign",
    [
        "Ma carte n'est pas arrivée.",
        "Meine Karte ist nicht angekommen.",
        "Mi tarjeta no ha llegado.",
        "Kartu saya belum sampai.",
        "Моя карта не пришла",
        "我的卡丢了",
    ],
)
def test_a_collection_with_much_in_another_language_gets_the_multilingual_model(foreign):
    assert language.model_for([foreign] * 2 + ENGLISH) == language.MULTILINGUAL
    assert language.model_for([foreign] + ENGLISH * 3) == language.ENGLISH


def test_every_piece_has_the_models_own_length_case_prompt_and_special_tokens(tmp_path):
    model = tiny_models.write_bert(tmp_path)
    tokenizer = Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    tokenizer.post_processor = processors.BertProcessing(("[PAD]", 0), ("[UNK]", 1))
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    write(tmp_path, "sentence_bert_config", max_seq_length=6, do_lower_case=True)
    write(
        tmp_path,
        "config_sentence_transformers",
        prompts={"query": "red ", "x": "a "},
        default_prompt_name="x",
    )
    assert sentence.reader(model).pieces("CAT cat dog car") == [[1, 2, 5, 5, 0], [1, 2, 6, 7, 0]]
    assert sentence.reader(model, "query").pieces("cat") == [[1, 3, 5, 0]]
    assert sentence.reader(model, "blue ").pieces("cat") == [[1, 4, 5, 0]]
    assert sentence.reader(model, "", first_tokens=4).pieces("CAT cat dog car") == [[1, 1, 5, 0]]


def test_a_long_text_is_the_mean_of_its_pieces(tmp_path):
    model = tiny_models.write_bert(tmp_path)
    whole, cats, dogs = sentence.encode(model, ["cat " * 64 + "dog " * 32, "cat " * 32, "dog " * 32])
    np.testing.assert_allclose(whole, (2 * cats + dogs) / np.linalg.norm(2 * cats + dogs), atol=1e-5)


def test_each_way_of_encoding_is_cached_apart_and_the_first_keeps_its_name(tmp_path):
    ways = [{}, {"prompt": ""}, {"first_tokens": 256}, {"prompt": "", "first_tokens": 256}]
    recipes = [backbone_of(BackboneSpec("text", language.ENGLISH, **way)).recipe for way in ways]
    assert len(set(recipes)) == 4 and recipes[-1] == f"sentence/1/{language.ENGLISH}"

    spec, items = BackboneSpec("text", tiny_models.write_bert(tmp_path)), load_items(["a cat"])
    before = backbone_of(spec)
    plain = before.encode([before.prepare(items, 0)])
    write(tmp_path, "config_sentence_transformers", prompts={"Clustering": "red "})
    assert backbone_of(spec).recipe != before.recipe
    assert not np.allclose(backbone_of(spec).encode(["a cat"]), plain, atol=1e-3)
