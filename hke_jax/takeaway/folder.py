"""An exported model's folder. It holds only JSON and safetensors, so reading it runs no code."""

import shutil
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy
from flax.traverse_util import flatten_dict, unflatten_dict

from hke_jax.data.files import ItemKind
from hke_jax.data.tones import Depth
from hke_jax.encoders.hub import ModelFiles
from hke_jax.encoders.pretrained import Params
from hke_jax.errors import InputError
from hke_jax.report.ownership import replacing_files

FORMAT = 1
BACKBONE = "backbone"
_DESCRIPTION, _PARAMS = "model.json", "params.safetensors"
_MODULE_FILES = "config.json", "model.safetensors"
_BACKBONE_FILES = (
    *_MODULE_FILES,
    "tokenizer.json",
    "tokenizer_config.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "modules.json",
    "1_Pooling/config.json",
)


class Description(msgspec.Struct, frozen=True):
    """`model.json`.

    Attributes:
        nodes, labels: the node in the study's tree and the label of each output. The first fits nothing.
        backbone: a `BackboneSpec`, if the items are encoded by one. Its model is empty for the copy here.
        has_head: whether the network takes features, and not the backbone's own inputs.
        pixels: the shape at which pictures are read, if their pixels are the features.
        columns: the roles of a table's columns.
        scales: black and white, for pictures of over 8 bits.
    """

    format: int
    kind: ItemKind
    nodes: list[int]
    labels: list[tuple[str, ...]]
    backbone: dict[str, Any] | None
    has_head: bool
    pixels: tuple[int, int, int] | None
    columns: str
    scales: dict[Depth, tuple[float, float]]


class _Version(msgspec.Struct):
    format: int


def write(folder: Path, description: Description, params: Params, backbone: str | None) -> None:
    """`backbone` is the pretrained model to copy, if any."""
    arrays = {name: np.array(each, order="C") for name, each in flatten_dict(params, sep="/").items()}
    with replacing_files(folder, "export-model") as draft:
        (draft / _DESCRIPTION).write_bytes(msgspec.json.format(msgspec.json.encode(description)))
        (draft / _PARAMS).write_bytes(safetensors.numpy.save(arrays))
        if backbone:
            _copy(ModelFiles(backbone, "export again once it can be had"), draft / BACKBONE)


def _copy(files: ModelFiles, folder: Path) -> None:
    modules = [
        each["path"] for each in files.settings("modules.json") if each["type"].endswith(("Pooling", "Dense"))
    ]
    for name in {*_BACKBONE_FILES, *(f"{module}/{name}" for module in modules for name in _MODULE_FILES)}:
        if (folder / name).resolve().is_relative_to(folder.resolve()) and (path := files.optional_file(name)):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, folder / name)


def read(folder: Path) -> tuple[Description, Params]:
    if not (folder / _DESCRIPTION).is_file():
        raise InputError(f"{folder} holds no exported model; make one with `hke export --model`.")
    try:
        text = (folder / _DESCRIPTION).read_bytes()
        if (version := msgspec.json.decode(text, type=_Version).format) > FORMAT:
            raise InputError(
                f"The model in {folder} has format {version}, from a later release; upgrade hke_jax."
            )
        description = msgspec.json.decode(text, type=Description)
        return description, unflatten_dict(safetensors.numpy.load((folder / _PARAMS).read_bytes()), sep="/")
    except (OSError, msgspec.DecodeError, safetensors.SafetensorError) as error:
        raise damaged(folder, error) from error


def damaged(folder: Path, cause: object) -> InputError:
    return InputError(f"The model in {folder} is damaged ({cause}); copy or export it again.")
