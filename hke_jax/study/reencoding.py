"""Changing how a study's items get their features. What was said refers to items, and so stays."""

import dataclasses
import logging
from collections.abc import Mapping
from typing import Any

from hke_jax.config import ENCODING, Config
from hke_jax.errors import InputError
from hke_jax.storage.database import Database
from hke_jax.study.catalogue import Catalogue

_FORMER = "former_encodings"


def with_encoding(strategy: str, database: Database) -> str:
    """What stored trees call a strategy. It is primed once for each change of the features, as in `a''`."""
    return strategy + "'" * len(database.setting(_FORMER, []))


def reencode(database: Database, catalogue: Catalogue, changes: Mapping[str, Any]) -> None:
    """Nothing is stored unless the new backbone works."""
    if others := changes.keys() - ENCODING:
        raise InputError(f"A study cannot change '{min(others)}'; give only {', '.join(ENCODING)}.")
    old, old_spec = catalogue.config, catalogue.spec
    named = [catalogue.trusted, *Config().replace(**changes).functions()]
    if (config := old.replace(**changes)) == old:
        catalogue.trusting(named)
        return
    if config.text_backbone != old.text_backbone:  # The prompt and the cut belonged to the old model.
        config = config.replace(
            **{"text_prompt": Config.text_prompt, "text_tokens": Config.text_tokens, **changes}
        )
    catalogue.choose_backbone(config, named)
    if catalogue.config == old:
        return
    if catalogue.spec == old_spec:
        raise InputError(
            f"This study's items do not get their features by {' or '.join(changes)}; leave that out."
        )
    with database.transaction():
        former = {name: getattr(old, name) for name in ENCODING}
        database.store_setting(_FORMER, [*database.setting(_FORMER, []), former])
        database.store_setting("config", dataclasses.asdict(catalogue.config))
    logging.getLogger("hke_jax").warning("The items are encoded anew. All that was said stays.")
