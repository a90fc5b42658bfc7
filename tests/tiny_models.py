"""Checkpoints of a few kilobytes in the layout of the real ones, with seeded weights."""

import json

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, pre_tokenizers

WIDTH = 8
WORDS = ["[PAD]", "[UNK]", "a", "red", "blue", "cat", "dog", "car"]
_CONFIG = {"hidden_size": WIDTH, "num_hidden_layers": 2, "num_attention_heads": 2, "layer_norm_eps": 1e-6}
_PARTS = ("query", "key", "value")


def write_dinov2(folder):
    shapes = {
        "embeddings.cls_token": (1, 1, WIDTH),
        "embeddings.position_embeddings": (1, 1 + 6 * 6, WIDTH),
        **_layer("embeddings.patch_embeddings.projection", WIDTH, 3, 56, 56),
        **_layer("layernorm", WIDTH),
    }
    for name in ("encoder.layer.0", "encoder.layer.1"):
        for part in (*(f"attention.{part}" for part in _PARTS), "output.dense"):
            shapes |= _layer(f"{name}.attention.{part}", WIDTH, WIDTH)
        for number in (1, 2):
            shapes |= _layer(f"{name}.norm{number}", WIDTH) | {
                f"{name}.layer_scale{number}.lambda1": (WIDTH,)
            }
        shapes |= _layer(f"{name}.mlp.fc1", 2 * WIDTH, WIDTH) | _layer(f"{name}.mlp.fc2", WIDTH, 2 * WIDTH)
    return _write(folder, shapes, model_type="dinov2", mlp_ratio=2, patch_size=56, image_size=6 * 56)


def write_bert(folder):
    shapes = {
        "embeddings.word_embeddings.weight": (len(WORDS), WIDTH),
        "embeddings.position_embeddings.weight": (32, WIDTH),
        "embeddings.token_type_embeddings.weight": (2, WIDTH),
        **_layer("embeddings.LayerNorm", WIDTH),
    }
    for name in ("encoder.layer.0", "encoder.layer.1"):
        for part in (*(f"self.{part}" for part in _PARTS), "output.dense"):
            shapes |= _layer(f"{name}.attention.{part}", WIDTH, WIDTH)
        shapes |= _layer(f"{name}.attention.output.LayerNorm", WIDTH) | _layer(
            f"{name}.output.LayerNorm", WIDTH
        )
        shapes |= _layer(f"{name}.intermediate.dense", 12, WIDTH) | _layer(f"{name}.output.dense", WIDTH, 12)
    tokenizer = Tokenizer(models.WordLevel({word: number for number, word in enumerate(WORDS)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    sizes = {"vocab_size": len(WORDS), "max_position_embeddings": 32, "intermediate_size": 12}
    return _write(folder, shapes, model_type="bert", **sizes)


def write_pooling(folder, *modes, dense=False):
    """The files that `sentence-transformers` adds to a BERT."""
    switches = {"pooling_mode_mean_tokens": False} | {f"pooling_mode_{mode}": True for mode in modes}
    configs = {"1_Pooling": {"word_embedding_dimension": WIDTH, **switches}}
    if dense:
        sizes = {"in_features": WIDTH, "out_features": 4, "bias": True}
        configs["2_Dense"] = sizes | {"activation_function": "torch.nn.modules.activation.Tanh"}
    modules = [{"name": "0", "path": "", "type": "sentence_transformers.models.Transformer"}]
    for path, config in configs.items():
        (folder / path).mkdir(exist_ok=True)
        if path == "2_Dense":
            _write(folder / path, _layer("linear", 4, WIDTH))
        (folder / path / "config.json").write_text(json.dumps(config))
        modules.append({"name": path[0], "path": path, "type": f"sentence_transformers.models.{path[2:]}"})
    (folder / "modules.json").write_text(json.dumps(modules))


def patterns(side=224):
    """Two pictures with structure in every direction and channel."""
    y, x, channel = np.mgrid[:side, :side, :3]
    return np.stack([(x * (channel + 1) + y // 2) % 256, (x // 28 + y // 14 + channel) % 3 * 100]).astype(
        np.uint8
    )


def _layer(name, *shape):
    return {f"{name}.weight": shape, f"{name}.bias": shape[:1]}


def _write(folder, shapes, **config):
    random = np.random.RandomState(0)  # Its stream never changes between releases.
    tensors = {name: random.normal(size=shape) / shape[-1] ** 0.5 for name, shape in shapes.items()}
    for name, tensor in tensors.items():
        tensor *= 0.05 if "projection" in name else 1
        tensor += "norm" in name.lower() and name.endswith("weight")
    save_file({name: each.astype(np.float32) for name, each in tensors.items()}, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(_CONFIG | config))
    return str(folder)
