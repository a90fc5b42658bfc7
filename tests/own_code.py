"""A user's modules in the current folder."""

import contextlib
import re
import sys
from pathlib import Path

import pytest

from hke_jax.cli.main import main


@contextlib.contextmanager
def user_folder(folder, monkeypatch):
    """Whatever is imported from it is forgotten afterwards."""
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", [each for each in sys.path if each not in ("", ".")])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("hke_jax.cli.runtime.start_jax", lambda: None)
    yield
    forget(folder)


def forget(folder):
    """As if a new process began."""
    for name, module in list(sys.modules.items()):
        if Path(vars(module).get("__file__") or "/").is_relative_to(folder):
            del sys.modules[name]


def refusal(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    assert stop.value.code == 2
    return capsys.readouterr().err.splitlines()[-1]


def write_example(name, page="docs/extending.md"):
    """Saves the manual's file of this name, and returns its text."""
    page = (Path(__file__).parents[1] / page).read_text("utf-8")
    [code] = re.findall(rf"```python\n(# {name}\n.*?)```", page, re.DOTALL)
    Path(name).write_text(code)
    return code
