"""`hke COMMAND`: finds the command, parses its flags, and turns a user's mistake into one line."""

import importlib
import logging
import os
import sys
from collections.abc import Sequence

from absl import flags

from hke_jax.errors import InputError

# Each is a module here with `define_flags(values)` and `main(values, arguments)`. A module imports
# JAX only inside `main`, so that help is quick.
COMMANDS = {
    "run": "Elicit a tree from a virtual participant, or from a program of yours.",
    "race": "Race strategies over seeds, and draw accuracy against minutes.",
    "ask": "Ask a person in the browser.",
    "fit": "Learn from answers collected elsewhere.",
    "report": "Write the tree, a map and how well the model did, as one HTML file.",
    "export": "Write the labels, a folder per label, and the tree.",
    "search": "Find the items most like a given one, or a new picture or text.",
    "embed": "Place and label new items.",
    "reproduce": "Make an experiment's tables and figures again.",
}

_USAGE_ERROR = 2
_INTERRUPTED = 130


class _FirstTime(logging.Filter):
    """A new study's items are scanned twice, and a notice about them is worth one line."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        is_new = record.getMessage() not in self._said
        self._said.add(record.getMessage())
        return is_new


def _overview() -> str:
    rows = "\n".join(f"  {name:<10} {summary}" for name, summary in COMMANDS.items())
    return f"usage: hke COMMAND [--flag=value ...]\n\n{rows}\n\n`hke COMMAND --help` lists a command's flags."


def _help(name: str, usage: str | None, values: flags.FlagValues) -> str:
    lines = [f"hke {name}: {usage}", ""]
    for flag in sorted((values[key] for key in values), key=lambda flag: flag.name.startswith("config.")):
        default = "" if flag.default in (None, "", False) else f" (default: {flag.default})"
        lines += [f"  --{flag.name}", flags.text_wrap(flag.help + default, 100, indent=" " * 6)]
    return "\n".join(lines)


def _dispatch(arguments: Sequence[str]) -> None:
    if not arguments or arguments[0] in ("-h", "--help", "help"):
        print(_overview())
        return
    name = arguments[0]
    if name not in COMMANDS:
        raise InputError(f"There is no command '{name}'; choose one of {', '.join(COMMANDS)}.")
    command = importlib.import_module(f"hke_jax.cli.{name}")
    values = flags.FlagValues()
    command.define_flags(values)
    if {"-h", "--help"} & set(arguments):
        print(_help(name, command.__doc__, values))
        return
    try:
        _, *positional = values(arguments)
    except flags.Error as error:
        raise InputError(f"{' '.join(str(error).split())}; see `hke {name} --help`.") from error
    if positional and not getattr(command, "TAKES_ARGUMENTS", False):
        raise InputError(f"Unexpected '{positional[0]}'; write each setting as --name=value.")
    command.main(values, positional)


def main(arguments: Sequence[str] | None = None) -> None:
    notices = logging.StreamHandler()
    notices.addFilter(_FirstTime())
    logger = logging.getLogger("hke_jax")
    logger.addHandler(notices)
    logger.propagate = False  # absl's root handler would print each notice again.
    try:
        _dispatch(sys.argv[1:] if arguments is None else arguments)
    except InputError as error:
        print(f"hke: {error}", file=sys.stderr)
        sys.exit(_USAGE_ERROR)
    except KeyboardInterrupt:
        print("\nhke: stopped. Every answer is saved; the same command goes on from here.", file=sys.stderr)
        if arguments is None:
            # The study is closed. A compilation cannot be stopped, and Python would wait for it, then crash.
            sys.stdout.flush()
            os._exit(_INTERRUPTED)
        sys.exit(_INTERRUPTED)
    finally:
        logger.removeHandler(notices)
        logger.propagate = True
