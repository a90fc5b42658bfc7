"""Strategies by name: the package's own, and a user's as `my_module:my_function`."""

import contextlib
import inspect
import pkgutil

import flax.linen as nn

from hke_jax.config import Config, ConfigLike, load_config
from hke_jax.errors import InputError
from hke_jax.models.strategy import Strategy
from hke_jax.user_code import load_code, names_code

# Each is imported when it is needed: a stored tree is read without any.
_FACTORIES = {
    "default": "default.strategy:few_answers_strategy",
    "paper": "metric.paper:paper_strategy",
    "decorrelated": "metric.decorrelated:decorrelated_strategy",
    "points": "points.strategy:points_strategy",
    "random": "metric.random:random_strategy",
}
NAMES = tuple(_FACTORIES)


def make_strategy(config: ConfigLike = "default", encoder: nn.Module | None = None) -> Strategy:
    """The strategy that a config names. Swap one of its functions with `_replace` to make your own.

    The name `my_module:my_function`, as the config's `strategy` or in its place, imports that function and
    calls it with `(config, encoder)`, or with `config` alone if it takes no more.
    """
    is_reference = isinstance(config, str) and names_code(config)
    config = load_config({"strategy": config} if is_reference else config)
    if names_code(config.strategy):
        return _users_strategy(config, encoder)
    if config.strategy not in _FACTORIES:
        raise InputError(
            f"The setting 'strategy' must be one of {', '.join(NAMES)}, or your own as"
            f" my_module:my_function, not {config.strategy!r}."
        )
    return pkgutil.resolve_name(f"hke_jax.models.{_FACTORIES[config.strategy]}")(config, encoder)


def identity_of(strategy: Strategy) -> list[object]:
    """What a checkpoint is known by: the version, and the functions that make a state.

    A user's own function also goes by its file and by the plain values that it closes over, since those
    change far more often than a version is raised.
    """
    parts: list[object] = [strategy.version, strategy.reads_stated]
    for function in (strategy.prepare, strategy.init, strategy.update):
        function = inspect.unwrap(getattr(function, "func", function))
        parts.append(getattr(function, "__qualname__", type(function).__name__))
        if not str(getattr(function, "__module__", "")).startswith("hke_jax."):
            cells = (cell.cell_contents for cell in getattr(function, "__closure__", None) or ())
            parts += [value for value in cells if isinstance(value, int | float | str)]
            with contextlib.suppress(OSError, TypeError):  # What was typed at a prompt has no source.
                parts.append(inspect.findsource(function)[0])
    return parts


def _users_strategy(config: Config, encoder: nn.Module | None) -> Strategy:
    name, factory = config.strategy, load_code(config.strategy)
    # So that the function can build on `make_strategy(config)` without calling itself.
    config = config.replace(strategy="default")
    forms = [(config, encoder), *[(config,)] * (encoder is None)]
    if not (arguments := next((form for form in forms if _accepts(factory, form)), None)):
        raise InputError(f"{name} must be a function of (config, encoder) that returns a hke_jax.Strategy.")
    if not isinstance(strategy := factory(*arguments), Strategy):
        raise InputError(f"{name} must return a hke_jax.Strategy, not {type(strategy).__name__}.")
    return strategy


def _accepts(function: object, arguments: tuple[object, ...]) -> bool:
    try:
        inspect.signature(function).bind(*arguments)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return False
    return True
