"""A backbone that the user wrote: a function from a list of texts, pictures or sounds to their features."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hke_jax.data.files import digest
from hke_jax.encoders.spec import BackboneSpec
from hke_jax.errors import InputError
from hke_jax.user_code import described_error, load_code, name_of, source_of


def own_function(
    spec: BackboneSpec, trusted: str | None
) -> tuple[str, Callable[[Sequence[Any]], np.ndarray]]:
    """A name that changes with its source, and the function with its results checked."""
    name = spec.model
    if trusted != name:
        raise InputError(
            f"These items are encoded by a function, and a folder never makes code run. If you trust it, give"
            f" --config.{spec.setting}={name!r} again, or in Python backbone={name!r}."
        )
    function, widths = load_code(name), set()

    def encode(batch: Sequence[Any]) -> np.ndarray:
        try:
            features = np.asarray(function(list(batch)), np.float32)
        except Exception as error:  # The user's own code may fail in any way.
            cause = described_error(error, name_of(name).partition(":")[0])
            raise InputError(f"{name} gave no array of features ({cause}); mend it.") from error
        if features.ndim != 2 or len(features) != len(batch) or not features.size:
            raise InputError(
                f"{name} gave the shape {features.shape} for {len(batch)} inputs; return one row for each."
            )
        widths.add(features.shape[1])
        if len(widths) > 1 or not np.isfinite(features).all():
            raise InputError(f"{name} gave rows of different lengths, or a NaN or infinity; mend it.")
        return features

    return f"function/1/{name_of(name)}/{digest(source_of(name))}", encode
