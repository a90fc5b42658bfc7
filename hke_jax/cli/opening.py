"""Opening the study that the flags name, or starting it."""

import logging
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import flags

from hke_jax.cli.known import read_known_flags
from hke_jax.cli.settings import check_unchanged, chosen_config, given_code, given_functions, overrides
from hke_jax.config import AUTO, BACKBONES, ENCODING, Config
from hke_jax.errors import InputError
from hke_jax.user_code import names_code

if TYPE_CHECKING:
    from hke_jax.data.known import Known
    from hke_jax.study.study import Study


def open_study(
    values: flags.FlagValues, workdir: str | Path, items: str | None = None, may_reencode: bool = False
) -> "Study":
    """A study with a strategy or a backbone of its own works only if the flags name that again."""
    from hke_jax.encoders.own_function import own_function
    from hke_jax.study.study import Study

    given = given_code(values)
    encoding = {name: value for name, value in overrides(values).items() if name in ENCODING}
    study = Study.open(
        workdir,
        items=items,
        strategy=given,
        backbone=given_functions(values),
        config=encoding if may_reencode else None,
    )
    try:
        for name in encoding.keys() & BACKBONES:
            if encoding[name] not in (AUTO, stored := getattr(study.config, name)):
                raise InputError(
                    f"The study in {study.workdir} has {name}={stored!r}; leave that setting out, or"
                    " change it with `hke ask`."
                )
        # A strategy that was handed over in Python has no stored name to compare.
        is_unnamed = "strategy" in study.database.setting("own_parts")
        if given and given != study.config.strategy and not is_unnamed:
            raise InputError(
                f"The study in {study.workdir} was started with strategy={study.config.strategy!r}, not"
                f" {given!r}; give that one, or choose another --workdir."
            )
        study.strategy()
        if (spec := study.catalogue.spec) and names_code(spec.model):
            own_function(spec, study.catalogue.trusted)
    except InputError:
        study.close()
        raise
    return study


def open_or_start(
    values: flags.FlagValues, workdir: Path, changeable: Collection[str]
) -> tuple["Study", "Known"]:
    """Only the settings that are `changeable` may differ from those of a study that exists."""
    from hke_jax.data.items import load_items
    from hke_jax.data.labels import load_labelled
    from hke_jax.storage.database import FILE_NAME
    from hke_jax.study.study import Study

    config = chosen_config(values)
    if not (workdir / FILE_NAME).exists():
        if not config.items:
            raise InputError(f"{workdir} holds no study; give --items to start one.")
        features: Any = config.features or None
        if config.items_per_class:
            items, _, features = load_labelled(
                config.items,
                config.labels or None,
                config.items_per_class,
                values.seed,
                features,
                config.columns,
            )
        else:
            items = load_items(config.items, config.columns)
        known = read_known_flags(values, items)
        return Study.create(workdir, items, config, values.seed, features=features), known

    study = open_study(
        values, workdir, None if config.items_per_class else config.items or None, may_reencode=True
    )
    try:
        # Features may have moved, but cannot be added.
        check_unchanged(
            study,
            values,
            [*changeable, "features"] if study.config.features or not config.features else changeable,
        )
        known = read_known_flags(values, study.catalogue.items)
    except InputError:
        study.close()
        raise
    items = study.catalogue.items
    if items.kind in ("audio", "video") and items.features is None and study.catalogue.spec is None:
        setting = "audio_backbone=auto" if items.kind == "audio" else f"video_frames={Config.video_frames}"
        logging.getLogger("hke_jax").warning(
            "These clips have no features, so an answer says nothing of the others; give --config.%s.",
            setting,
        )
    return study, known
