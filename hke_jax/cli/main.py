"""`hke COMMAND`: finds the command, parses its flags, and turns a user's mistake into one line."""

import contextlib
import errno
import gc
import importlib
import logging
import os
import signal
import sys
import threading
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

from absl import flags

from hke_jax.errors import InputError

# Each is a module here with `define_flags(values)` and `main(values, arguments)`. A module imports
# JAX only inside `main`, so that help is quick. It may set `TAKES_ARGUMENTS` and `ENDS_BY_CTRL_C`.
COMMANDS = {
    "run": "Elicit a tree from a virtual participant, a language model or a program.",
    "race": "Race strategies over seeds, and draw accuracy against minutes.",
    "ask": "Ask a person in the browser.",
    "links": "Make and withdraw the links with which people answer.",
    "people": "List, rename, merge, exclude and include people.",
    "fit": "Learn from answers collected elsewhere.",
    "report": "Write the tree, a map and how well the model did, as one HTML file.",
    "export": "Write the labels, a folder per label, and the tree.",
    "search": "Find the items most like a given one, or a new picture or text.",
    "embed": "Place and label new items.",
    "reproduce": "Make an experiment's tables and figures again.",
}

# These leave the accelerator to a server that may be running beside them.
_ON_THE_CPU = ("links", "people", "report", "export", "search")

_CLOSING_SECONDS = 2.0


class _Ending(NamedTuple):
    status: int
    words: str = ""


_SUCCESS = _Ending(0)
# At the default of 700, searching for garbage takes a fifth of the time in which JAX and SciPy load.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000
_USAGE_ERROR = 2
# The statuses that a shell gives to a program that these signals end.
_INTERRUPTED = _Ending(130, "\nhke: stopped. Every answer is saved; the same command goes on from here.\n")
_BROKEN_PIPE = _Ending(141)


def _overview() -> str:
    rows = "\n".join(f"  {name:<10} {summary}" for name, summary in COMMANDS.items())
    return f"usage: hke COMMAND [--flag=value ...]\n\n{rows}\n\n`hke COMMAND --help` lists a command's flags."


def _help(name: str, usage: str | None, values: flags.FlagValues) -> str:
    lines = [f"hke {name}: {usage}", ""]
    for flag in sorted((values[key] for key in values), key=lambda flag: flag.name.startswith("config.")):
        default = "" if flag.default in (None, "", False) else f" (default: {flag.default})"
        lines += [f"  --{flag.name}", flags.text_wrap(flag.help + default, 100, indent=" " * 6)]
    return "\n".join(lines)


def _dispatch(arguments: Sequence[str], owns_process: bool) -> None:
    if not arguments or arguments[0] in ("-h", "--help", "help"):
        print(_overview())
        return
    name = arguments[0]
    if name not in COMMANDS:
        raise InputError(f"There is no command '{name}'; choose one of {', '.join(COMMANDS)}.")
    if owns_process:  # JAX reads both as it starts.
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        if name in _ON_THE_CPU:
            os.environ.setdefault("JAX_PLATFORMS", "cpu")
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
    if owns_process:
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        _hasten_ctrl_c(_SUCCESS if getattr(command, "ENDS_BY_CTRL_C", False) else _INTERRUPTED)
    command.main(values, positional)


def _leave(ending: _Ending) -> NoReturn:
    """At once: Python would wait for a compilation, or for other hosts, and then crash.

    A study outlasts any sudden end.
    """
    for stream, words in ((sys.stdout, ""), (sys.stderr, ending.words)):
        with contextlib.suppress(OSError):
            print(words, end="", file=stream, flush=True)
    os._exit(ending.status)


def _hasten_ctrl_c(ending: _Ending) -> None:
    """A command gets a moment to close its study, which may be waiting for work that cannot be stopped."""

    def interrupt(*_: object) -> None:
        timer = threading.Timer(_CLOSING_SECONDS, _leave, [ending])
        timer.daemon = True
        timer.start()
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # A background job ignores it.
        signal.signal(signal.SIGINT, interrupt)


def _run(arguments: Sequence[str], owns_process: bool) -> _Ending:
    try:
        _dispatch(arguments, owns_process)
        print(end="", flush=True)  # A failure to write shows here, and not while Python exits.
    except InputError as error:
        return _Ending(_USAGE_ERROR, f"hke: {error}\n")
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        return _BROKEN_PIPE
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        place = error.filename or "the output"
        return _Ending(_USAGE_ERROR, f"hke: Cannot write {place} ({error.strerror}); free some space.\n")
    return _SUCCESS


def main(arguments: Sequence[str] | None = None) -> None:
    """With `arguments` it runs inside another program, and a failure raises `SystemExit`."""
    notices = logging.StreamHandler()
    logger = logging.getLogger("hke_jax")
    logger.addHandler(notices)
    logger.propagate = False  # absl's root handler would print each notice again.
    try:
        ending = _run(sys.argv[1:] if arguments is None else arguments, owns_process=arguments is None)
    finally:
        logger.removeHandler(notices)
        logger.propagate = True
    if ending != _SUCCESS:
        if arguments is None:
            _leave(ending)
        sys.stderr.write(ending.words)
        sys.exit(ending.status)
    if arguments is None:
        gc.freeze()  # Else Python spends half a second on JAX's objects as it exits.
