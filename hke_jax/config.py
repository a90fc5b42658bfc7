"""Every setting, with its default and its allowed values."""

import dataclasses
import difflib
import importlib.resources
import json
import math
import numbers
import os
import re
import runpy
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from hke_jax.errors import InputError
from hke_jax.user_code import names_code

AUTO, NONE, PIXELS, SPECTROGRAM = "auto", "none", "pixels", "spectrogram"
# By default, the calls to a program that run at once, and the further tries of one that fails.
WORKERS, RETRIES = 8, 2
BACKBONES = ("backbone", "text_backbone", "audio_backbone")
# The settings that give items their features. A study may change them, and keeps all that was said.
ENCODING = (*BACKBONES, "text_prompt", "text_tokens", "video_frames")
# How a study that was stored before these settings existed encodes its items.
_FIRST_ENCODING: dict[str, Any] = {
    "text_prompt": "",
    "text_tokens": 256,
    "audio_backbone": NONE,
    "video_frames": 0,
}


def _setting(default: Any, doc: str, **allowed: Any) -> Any:
    return dataclasses.field(default=default, metadata={"doc": doc, **allowed})


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """The settings of a study, and of the experiment that `hke run` makes with it."""

    # The study.
    strategy: str = _setting(
        "default",
        "What to ask and how to learn: default, paper, decorrelated, random, points, or your own as"
        " my_module:my_function.",
    )
    question: str = _setting("Which one is least like the other two?", "The words that a person is shown.")
    backbone: str = _setting(
        "facebook/dinov2-small",
        "Where pictures and the frames of videos get their features: a model's hub name or folder,"
        f" my_module:my_function, or {PIXELS}.",
    )
    text_backbone: str = _setting(
        AUTO,
        f"The same for texts. {AUTO} is an English or a multilingual model, as the texts need.",
    )
    audio_backbone: str = _setting(
        AUTO,
        f"The same for sounds; or {SPECTROGRAM}, which goes through `backbone`; or {NONE}. {AUTO} is Whisper"
        " where PyTorch is installed.",
    )
    video_frames: int = _setting(
        4, "The frames that give a video its features; 0 gives none.", least=0, most=256
    )
    text_prompt: str = _setting(
        AUTO, f"Words to put before each text, or the name of a model's prompt; {AUTO} follows the model."
    )
    text_tokens: int = _setting(0, "Encode only a text's first so many tokens; 0 encodes it whole.", least=0)
    image_size: int = _setting(32, "The side at which picture files are read as pixels.", least=4, most=512)
    adapt: bool = _setting(True, "Train the encoder as the answers grow, on the page and in a run.")
    working_set: int = _setting(
        16_384, "In a collection over twice this size, the model learns on so many at a time.", least=64
    )
    dimension: int = _setting(16, "The embedding's number of coordinates.", least=1, most=4096)

    # The experiment.
    items: str = _setting("", "A path, 'digits', 'shapes' or 'tfds:NAME'.")
    labels: str = _setting("", "A file of the items' classes, if their own file has none.")
    columns: str = _setting("", "The roles of tables' columns, as in text=body,label=topic or a=x,b=y,odd=z.")
    features: str = _setting(
        "", "Your own features, one row an item: a .npy file, or an .npz file or table with names."
    )
    items_per_class: int = _setting(0, "The size of a class-balanced subsample; 0 keeps all.", least=0)
    participant: str = _setting(
        "",
        "The virtual participant's tree, as a JSON file or a shipped name; or a program that answers: chat,"
        " or my_module:my_function.",
    )
    manner: str = _setting(
        "exact", "How the virtual participant answers.", choices=("exact", "appearance", "graded")
    )
    noise: float = _setting(0.0, "The share of answers replaced by random ones.", least=0, most=1)
    misread: float = _setting(
        0.0, "The share of items shown that are taken for a rival class.", least=0, most=1
    )
    overlook: float = _setting(
        0.0, "The share of wrongly placed items that is left under their first offer.", least=0, most=1
    )
    typing: float = _setting(
        8.0, "The seconds that the reading clock charges to type a label.", least=0, most=600
    )
    budget: int = _setting(
        1000, "The number of answers to collect, or of screens to give a program.", least=1
    )
    minutes: float = _setting(
        0.0, "The minutes of screens to simulate, in place of a budget of forced triplets.", least=0, most=1e6
    )
    kinds: str = _setting(
        "triplet,check,sort", "The kinds of screen in a run with `minutes`.", pattern=r"\w+(,\w+)*"
    )
    first_round: int = _setting(20, "Questions asked before any learning.", least=1)
    round_size: int = _setting(20, "Questions in each later round.", least=1)
    screen_round: int = _setting(10, "Screens in each round of a run with `minutes` and no sorts.", least=1)
    round_seconds: float = _setting(60.0, "The least length of such a round with sorts.", least=1)
    round_growth: float = _setting(0.05, "A round is at least this share of the answers so far.", least=0)

    # The default strategy's model. Odds are natural logarithms.
    lapse: float = _setting(0.04, "The share of random answers that is expected.", least=1e-3, most=1)
    least_lapse: float = _setting(0.02, "Answers are never trusted beyond this share.", least=1e-3, most=0.9)
    novelty: float = _setting(-2.0, "The first score of a concept with no leaf.", least=-20, most=20)
    merge_odds: float = _setting(1.5, "The odds at which two leaves merge.", least=0.5, most=50)
    split_odds: float = _setting(2.5, "The odds at which a leaf splits.", least=0.5, most=50)
    lone_odds: float = _setting(3.0, "The most that one answer adds to those odds.", least=0, most=50)
    tree_feature_weight: float = _setting(1.5, "The features' say in the tree.", least=0, most=20)
    tree_reach: float = _setting(3.0, "How near in the tree look-alikes are expected.", least=1, most=1000)
    tree_moves: float = _setting(96.0, "The moves for each sampled tree.", least=12, most=512)
    smooth_axes: int = _setting(0, "The smooth model's most axes; 0 goes by the answers.", least=0, most=256)
    smooth_centres: int = _setting(24, "The centres around which its items gather.", least=0, most=1024)
    smooth_features: int = _setting(
        48, "The features' principal components that it sees.", least=1, most=1024
    )
    smooth_samples: int = _setting(64, "The samples that it keeps.", least=4, most=1024)
    smooth_steps: int = _setting(1500, "The steps of its first fit.", least=100, most=1_000_000)
    smooth_least_gap: float = _setting(2.0, "How far a node of its tree must stand out.", least=0)

    # Training an encoder.
    encoder: str = _setting(
        "auto",
        "The network; auto is mlp on features, cnn on pixels and table on neither.",
        choices=("auto", "cnn", "resnet20", "mlp", "table"),
    )
    widths: str = _setting(
        "128,128", "The mlp's hidden layers.", pattern=r" *[1-9]\d{0,3}( *, *[1-9]\d{0,3})* *"
    )
    dropout: float = _setting(0.0, "Dropout before the last layer.", least=0, most=0.99)
    sigmoid: bool = _setting(False, "Squash the embedding into the unit cube.")
    augment: bool = _setting(False, "Shift and mirror pictures at random while training.")
    loss: str = _setting("dual_triplet", "The loss.", choices=("dual_triplet", "triplet", "exponential"))
    squared: bool = _setting(False, "Use squared distances in the loss and the margin.")
    margin: float = _setting(0.4, "The fixed part of the margin, m_h.", least=0)
    margin_gain: float = _setting(0.5, "The adaptive margin's gamma; 0 fixes the margin.", least=0)
    steps: int = _setting(150, "Adam steps in each round.", least=1)
    batch_size: int = _setting(4096, "The most answers in one step.", least=1)
    learning_rate: float = _setting(3e-3, "Adam's peak step size.", least=1e-9)

    # The paper's tree and its choice of questions.
    tree_builder: str = _setting("divisive", "How a tree is cut.", choices=("divisive", "average"))
    tree_silhouette: float = _setting(0.05, "The result splits above this silhouette.", least=-1, most=1)
    tree_tolerance: float = _setting(
        0.0, "The result prefers fewer branches by this much silhouette.", least=0, most=2
    )
    ask_silhouette: float = _setting(0.2, "The tree of proposals splits above this.", least=-1, most=1)
    proposal_levels: int = _setting(3, "Levels of the tree that propose questions.", least=1)
    proposals_per_node: int = _setting(600, "Questions proposed in each node.", least=1)
    max_expected: float = _setting(0.45, "Reject an answer this predictable, s_e.", least=0, most=1)
    min_variance: float = _setting(0.0, "Reject a belief with less variance, s_v.", least=0)

    # Decorrelated batches.
    selection: str = _setting(
        "gradient",
        "The distance between questions, or a baseline.",
        choices=("gradient", "centroidal", "euclidean", "oriented", "uncertainty", "badge", "random"),
    )
    proposals: str = _setting(
        "sampled",
        "Candidates from all items, or the paper's best in each node.",
        choices=("sampled", "nodes"),
    )
    candidates: int = _setting(20_000, "The candidates drawn for each batch.", least=1, most=10_000_000)
    shortlist: float = _setting(2.0, "The shortlist's length, in batches.", least=1, most=1000)
    mu: float = _setting(1e-6, "Added to each distance in an answer's probability.", least=0)
    squared_entropy: bool = _setting(True, "Use squared distances when choosing a batch.")

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, _checked(field, getattr(self, field.name)))

    @classmethod
    def from_stored(cls, settings: Mapping[str, Any]) -> Self:
        """A study keeps every setting of the release that made it, also those that have gone since."""
        known = {field.name for field in dataclasses.fields(cls)}
        return cls(**_FIRST_ENCODING | {name: value for name, value in settings.items() if name in known})

    def functions(self) -> list[str]:
        """The backbones that are a user's own code."""
        return [name for name in (getattr(self, setting) for setting in BACKBONES) if names_code(name)]

    def resuming(self, stored: Self) -> Self:
        """With a study's own way of encoding, wherever this one leaves that to the default."""
        names = (
            name
            for name in ("text_backbone", *_FIRST_ENCODING)
            if getattr(self, name) == getattr(Config, name)
        )
        return self.replace(**{name: getattr(stored, name) for name in names})

    def replace(self, **changes: Any) -> Self:
        """A copy with some settings changed."""
        known = [field.name for field in dataclasses.fields(self)]
        for name in changes.keys() - known:
            close = difflib.get_close_matches(name, known, n=1)
            remedy = f"did you mean '{close[0]}'?" if close else "`hke run --help` lists the settings."
            raise InputError(f"There is no setting '{name}'; {remedy}")
        return dataclasses.replace(self, **changes)


ConfigLike = Config | Mapping[str, Any] | str | os.PathLike[str]


def _checked(field: dataclasses.Field[Any], value: Any) -> Any:
    kind: type = type(field.default)
    accepted = {int: numbers.Integral, float: numbers.Real, str: (str, os.PathLike), bool: bool}[kind]
    rules = field.metadata
    if not isinstance(value, accepted) or (kind is float and not math.isfinite(float(value))):  # type: ignore[arg-type]
        need = {int: "a whole number", float: "a number", str: "text", bool: "true or false"}[kind]
    elif "least" in rules and value < rules["least"]:
        need = f"at least {rules['least']}"
    elif "most" in rules and value > rules["most"]:
        need = f"at most {rules['most']}"
    elif "choices" in rules and value not in rules["choices"]:
        need = "one of " + ", ".join(rules["choices"])
    elif "pattern" in rules and not re.fullmatch(rules["pattern"], str(value)):
        need = f"written like '{field.default}'"
    else:
        return kind(value)
    raise InputError(f"The setting '{field.name}' must be {need}, not {value!r}.")


def shipped_files(folder: str, suffix: str) -> dict[str, Path]:
    """The files installed under `configs/`, by name."""
    root = Path(str(importlib.resources.files("hke_jax.configs"))) / folder
    return {path.stem: path for path in sorted(root.glob(f"[!_]*{suffix}"))}


def load_config(config: ConfigLike) -> Config:
    """A config from a shipped name, a `.py` file with `get_config()`, a `.json` file or a mapping."""
    if isinstance(config, Config):
        return config
    if not isinstance(config, str | os.PathLike):
        return Config().replace(**config)
    shipped = shipped_files("", ".py")
    path = shipped.get(str(config), Path(config).expanduser())
    if not path.is_file():
        raise InputError(f"There is no config '{config}'; give a file, or one of {', '.join(shipped)}.")
    try:
        if path.suffix.lower() == ".json":
            return Config().replace(**json.loads(path.read_bytes()))
        return load_config(runpy.run_path(str(path))["get_config"]())
    except InputError:
        raise
    except Exception as error:  # The file is the user's own code, and may fail in any way.
        raise InputError(
            f"Cannot load {path} ({error!r}); a config is a JSON object or a Python file with get_config()."
        ) from error
