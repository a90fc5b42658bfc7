"""Screens, their kinds and their answers. Each module in `kinds` registers its own."""

import importlib
import pkgutil

from hke_jax.screens import kinds

for _module in pkgutil.iter_modules(kinds.__path__, f"{kinds.__name__}."):
    importlib.import_module(_module.name)
