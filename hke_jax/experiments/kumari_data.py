"""The anchored answers of Kumari et al., and a synthetic set like their unpublished one."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from hke_jax.data.arrays import as_features, read_arrays
from hke_jax.data.tables import read_columns
from hke_jax.errors import InputError
from hke_jax.models.sampling import draw_triplets
from hke_jax.screens.answers import Triplets, checked_questions, question_keys

FOLDS = 5
WHERE = "Clone https://github.com/kpriyadarshini/BatchAML_Decorrelation and give its folder `data` as --data."
# The folder, the features and the pattern of the answer files, in the authors' repository.
_ORIGINAL = {
    "food73": ("food_data", "feature.npy", "{part}_trip_list_{fold}.npy"),
    "haptic1080": ("haptic_data", "feat_cat.npy", "{part}_list_{fold}.npy"),
}


class Fold(NamedTuple):
    """Rows are `anchor, near, far`."""

    features: Float[np.ndarray, "items features"]
    train: Triplets
    test: Triplets


def _rows(path: Path) -> np.ndarray:
    if path.suffix == ".npy":
        return read_arrays(path, lone="rows")["rows"]
    columns = read_columns(path, {name: [name] for name in ("anchor", "near", "far")}) or {}
    if len(columns) < 3:
        raise InputError(f"{path} needs the columns anchor, near and far; add that header.")
    return np.array([*columns.values()]).T


def recorded_fold(data: Path | None, name: str, fold: int, held_out: str = "test") -> Fold | None:
    """From CSV files under the set's name, or from the authors' own files; None if there are neither."""
    for folder, features, pattern in ((name, "features.npy", "fold{fold}_{part}.csv.gz"), _ORIGINAL[name]):
        if data is not None and (data / folder / features).is_file():
            points = as_features(data / folder / features)
            paths = (data / folder / pattern.format(part=part, fold=fold) for part in ("train", held_out))
            return Fold(points, *(checked_questions(_rows(path), len(points)) for path in paths))
    return None


def synthetic_fold(seed: int, flipped: float, features: int = 10, rows: int = 20_000) -> Fold:
    """100 normal points under a random Mahalanobis metric. Only training answers are flipped."""
    rng = np.random.default_rng([4, seed])
    points = rng.normal(size=(100, features))
    stretched = points @ rng.normal(size=(features, features))
    drawn = draw_triplets(rng, np.arange(len(points)), 3 * rows)
    drawn = drawn[np.sort(np.unique(question_keys(drawn, anchored=True), return_index=True)[1])][: 2 * rows]
    gaps = np.linalg.norm(stretched[drawn[:, 1:]] - stretched[drawn[:, :1]], axis=2)
    swap = (gaps[:, 0] > gaps[:, 1]) ^ ((rng.random(len(drawn)) < flipped) & (np.arange(len(drawn)) < rows))
    answers = np.where(swap[:, None], drawn[:, [0, 2, 1]], drawn)
    return Fold(points.astype(np.float32), answers[:rows], answers[rows:])
