"""How a study's items get their features, in a form that JSON holds."""

from typing import NamedTuple

from hke_jax.config import AUTO, PIXELS, Config
from hke_jax.data.files import ItemKind


class BackboneSpec(NamedTuple):
    kind: ItemKind
    # A hub name, a folder, my_module:my_function, or the name of a backbone that needs no model.
    model: str
    # For texts: what precedes each, and where each is cut, if anywhere.
    prompt: str = AUTO
    first_tokens: int = 0
    # For videos: how many frames go through the picture model.
    frames: int = 0


def spec_of(kind: ItemKind, config: Config) -> BackboneSpec | None:
    """None where such items get no features."""
    if kind == "text":
        return BackboneSpec(kind, config.text_backbone, config.text_prompt, config.text_tokens)
    if kind == "picture" and config.backbone != PIXELS:
        return BackboneSpec(kind, config.backbone)
    return None
