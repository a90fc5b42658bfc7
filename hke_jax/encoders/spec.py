"""How a study's items get their features, in a form that JSON holds."""

import importlib.util
import logging
from typing import NamedTuple

from hke_jax.config import AUTO, NONE, PIXELS, SPECTROGRAM, Config
from hke_jax.data.files import ItemKind
from hke_jax.data.items import Items
from hke_jax.encoders import language

SOUND_MODEL = "openai/whisper-base"
# A sound is heard in parts, of which a long one gives a sample.
EXCERPT_SECONDS, MOST_EXCERPTS = 5, 16

_log = logging.getLogger("hke_jax")


class BackboneSpec(NamedTuple):
    kind: ItemKind
    # A hub name, a folder, my_module:my_function or, for frames, "pixels".
    model: str
    # For texts: what precedes each, and where each is cut, if anywhere.
    prompt: str = AUTO
    first_tokens: int = 0
    # For clips that go through a picture model: the most frames, or spectrograms, that one gives.
    frames: int = 0

    @property
    def setting(self) -> str:
        """The one that names the model."""
        return "backbone" if self.kind == "picture" or self.frames else f"{self.kind}_backbone"


def spec_of(items: Items, config: Config) -> BackboneSpec | None:
    """None where the items have features of their own, or get none."""
    match items.kind if items.features is None else None:
        case "text":
            return BackboneSpec("text", config.text_backbone, config.text_prompt, config.text_tokens)
        case "picture" if config.backbone != PIXELS:
            return BackboneSpec("picture", config.backbone)
        case "video" if config.video_frames:
            return BackboneSpec("video", config.backbone, frames=config.video_frames)
        case "audio" if config.audio_backbone == SPECTROGRAM:
            return BackboneSpec("audio", config.backbone, frames=MOST_EXCERPTS)
        case "audio" if config.audio_backbone != NONE:
            return BackboneSpec("audio", config.audio_backbone)
    return None


def settled(items: Items, config: Config) -> Config:
    """With a model in place of "auto". A study stores this, so no later default or item changes it."""
    if (spec := spec_of(items, config)) is None or spec.model != AUTO:
        return config
    if items.kind == "text":
        return config.replace(text_backbone=language.model_for(items.texts or items.names))
    if importlib.util.find_spec("transformers") and importlib.util.find_spec("torch"):
        return config.replace(audio_backbone=SOUND_MODEL)
    _log.warning(
        "Sounds are encoded as pictures of their spectrograms. A model of sound does better: install"
        " hke_jax[torch], and go on with --config.audio_backbone=%s.",
        SOUND_MODEL,
    )
    return config.replace(audio_backbone=SPECTROGRAM)
