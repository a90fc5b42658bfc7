"""Any model that `sentence-transformers` or `transformers` loads. None of a model's own code is run."""

import contextlib
import functools
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from hke_jax.encoders.hub import ModelFiles
from hke_jax.encoders.reader import joined, prompt_of
from hke_jax.encoders.spec import EXCERPT_SECONDS, BackboneSpec
from hke_jax.errors import InputError

Features = Float[np.ndarray, "items width"]

# Parts that only training or a task's head uses, and that a model's file may lack.
_OPTIONAL_WEIGHTS = re.compile("pooler|mask")
_SHORTEST_SECONDS = 0.1
# Tokenizers keep state, so threads take turns.
_lock = threading.RLock()


class Model(NamedTuple):
    encode: Callable[[Sequence[Any]], Features]
    rate: int = 0  # A sound model's samples in a second.


def load(spec: BackboneSpec, files: ModelFiles) -> Model:
    """It encodes texts, pictures or, for sound, arrays of samples."""
    # The libraries take a failed download for a file that the model does not have.
    if files.optional_file("modules.json"):
        files.optional_file("sentence_bert_config.json")
    else:
        files.file("config.json")
    with _running(files):
        model = _loaded(spec, files, files.identity())

    def encode(batch: Sequence[Any]) -> Features:
        with _running(files):
            return model.encode(batch)

    return model._replace(encode=encode)


@contextlib.contextmanager
def _running(files: ModelFiles) -> Iterator[None]:
    try:
        import torch
        import transformers
    except ImportError as error:
        raise InputError(f"{files.model} needs PyTorch; install hke_jax[torch], {files.remedy}.") from error
    # Their report on loading warns of weights that are not used here.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        with _lock, torch.no_grad():
            yield
    except InputError:
        raise
    except Exception as error:  # Each architecture fails in its own way.
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:300]
        raise InputError(
            f"Cannot encode these items with {files.model} ({cause}); {files.remedy}."
        ) from error


@functools.lru_cache(maxsize=1)
def _loaded(spec: BackboneSpec, files: ModelFiles, identity: str) -> Model:
    if spec.kind == "text":
        return _text_model(files, spec.prompt, spec.first_tokens)
    if spec.kind == "audio" and not spec.frames:
        return _sound_model(files)
    if files.optional_file("modules.json"):
        return Model(functools.partial(_sentence_transformer(files).encode, show_progress_bar=False))
    return _picture_model(files)


def _sentence_transformer(files: ModelFiles) -> Any:
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(_place(files), trust_remote_code=False)


def _text_model(files: ModelFiles, prompt: str, first_tokens: int) -> Model:
    model, prompt = _sentence_transformer(files), prompt_of(files, prompt)
    if first_tokens:
        model.max_seq_length = min(first_tokens, model.max_seq_length)

    # SigLIP reads its last position, and so was trained with every text padded in full.
    is_padded = files.settings("config.json").get("model_type", "").startswith("siglip")
    options = {"processing_kwargs": {"text": {"padding": "max_length"}}} if is_padded else {}

    def length(text: str) -> int:
        return len(model.tokenizer.encode(prompt + text))

    def pieces(text: str) -> list[str]:
        """Halved, between words where it can be, until each part fits."""
        if first_tokens or len(text) < 2 or length(text) <= model.max_seq_length:
            return [text]
        middle = len(text) // 2
        cut = text.rfind(" ", middle // 2 + 1, middle + 1)
        cut = cut if cut > 0 else middle
        return pieces(text[:cut]) + pieces(text[cut:])

    def encode(texts: Sequence[str]) -> Features:
        by_text = [*map(pieces, texts)]
        flat = [piece for each in by_text for piece in each]
        vectors = model.encode(flat, prompt=prompt, show_progress_bar=False, **options)
        return joined(vectors, [[*map(length, each)] for each in by_text])

    return Model(encode)


def _picture_model(files: ModelFiles) -> Model:
    from transformers import AutoImageProcessor

    processor = AutoImageProcessor.from_pretrained(_place(files), trust_remote_code=False)
    network, has_pooler = _network(files)
    forward = getattr(network, "get_image_features", network)

    def encode(pictures: Sequence[Any]) -> Features:
        output = forward(**processor(images=list(pictures), return_tensors="pt").to(network.device))
        if not has_pooler:  # As in a ViT that was saved with a classifier, which reads the class token.
            return _array(output.last_hidden_state[:, 0])
        pooled = output.get("pooler_output")
        return _array(output.last_hidden_state.mean(1) if pooled is None else pooled.flatten(1))

    return Model(encode)


def _sound_model(files: ModelFiles) -> Model:
    """A model's own summary of a sound or, if it has none, the mean of its middle layer.

    The last layers of a speech model keep the words, and drop what else is heard.
    """
    import torch
    from transformers import AutoFeatureExtractor

    extractor = AutoFeatureExtractor.from_pretrained(_place(files), trust_remote_code=False)
    network, rate, options = _network(files)[0], extractor.sampling_rate, {}
    forward = network.get_encoder() if network.config.is_encoder_decoder else network
    forward = getattr(network, "get_audio_features", forward)
    if is_whisper := network.config.model_type == "whisper":
        # It would pad every excerpt to 30 seconds, and run the layers past the middle for nothing.
        options["max_length"] = EXCERPT_SECONDS * rate
        network.config.max_source_positions = steps = options["max_length"] // extractor.hop_length // 2
        forward.embed_positions = torch.nn.Embedding.from_pretrained(forward.embed_positions.weight[:steps])
        forward.layers, forward.layer_norm = (
            forward.layers[: (len(forward.layers) + 1) // 2],
            torch.nn.Identity(),
        )

    def summary(samples: np.ndarray) -> Any:
        samples = np.pad(samples, (0, max(int(_SHORTEST_SECONDS * rate) - len(samples), 0)))
        inputs = extractor(samples, sampling_rate=rate, return_tensors="pt", **options).to(network.device)
        output = forward(**inputs, output_hidden_states=True)
        if is_whisper:
            return output.last_hidden_state[0, : steps * len(samples) // options["max_length"]].mean(0)
        pooled = output.get("pooler_output")
        return (
            output.hidden_states[len(output.hidden_states) // 2][0].mean(0) if pooled is None else pooled[0]
        )

    return Model(lambda sounds: np.stack([_array(summary(each)) for each in sounds]), rate)


def _network(files: ModelFiles) -> tuple[Any, bool]:
    """And whether its pooler, if any, was in the file: the library fills what is missing at random."""
    import torch
    from transformers import AutoModel

    network, found = AutoModel.from_pretrained(
        _place(files), trust_remote_code=False, dtype=torch.float32, output_loading_info=True
    )
    if lacking := [name for name in found["missing_keys"] if not _OPTIONAL_WEIGHTS.search(name)]:
        raise InputError(f"{files.model} has no weights for {min(lacking)}; {files.remedy}.")
    has_pooler = not any("pooler" in name for name in found["missing_keys"])
    return network.to("cuda" if torch.cuda.is_available() else "cpu"), has_pooler


def _place(files: ModelFiles) -> str:
    return str(Path(files.model).expanduser()) if files.model.startswith("~") else files.model


def _array(tensor: Any) -> np.ndarray:
    return tensor.cpu().numpy()
