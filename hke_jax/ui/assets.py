"""The page's script and style, joined from `static/` as they are needed. There is no build step."""

import importlib.resources
import posixpath
import re
from pathlib import Path

from hke_jax.screens.kind import KINDS

_IMPORT = re.compile(r'^import (\{[^}]*\}) from "([\w./-]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:async )?(?:function|class|const) (\w+))", re.MULTILINE)
_STYLES = (
    "base.css",
    "items.css",
    "dialogs.css",
    "screens/screens.css",
    "screens/labels.css",
    "kinds/check.css",
    "kinds/sort.css",
    "tree/tree.css",
    "finishing/finishing.css",
    "people.css",
    "links.css",
)


def static(name: str) -> str:
    folder = importlib.resources.files("hke_jax.ui").joinpath("static")
    return folder.joinpath(*name.split("/")).read_text(encoding="utf-8")


def script(entry: str) -> str:
    """A module and all that it imports as one, each in its own scope: a notebook cannot fetch siblings."""
    scopes: dict[str, str] = {}

    def linked(name: str) -> str:
        def imported(match: re.Match[str]) -> str:
            other = posixpath.normpath(posixpath.join(posixpath.dirname(name), match[2]))
            if other not in scopes:
                source = linked(other)
                names = ", ".join(export[2] for export in _EXPORT.finditer(source))
                body = _EXPORT.sub(r"\1", source)
                scopes[other] = f'modules["{other}"] = (() => {{\n{body}return {{ {names} }};\n}})();'
            names = match[1].replace(" as ", ": ")
            return f'const {names} = modules["{other}"];'

        return _IMPORT.sub(imported, _source(name))

    last = linked(entry)
    return "\n".join(["const modules = {};", *scopes.values(), last])


def _source(name: str) -> str:
    """Each kind of screen names its own script, and `kinds/all.js` is made here: every kind's `board`."""
    if name == "kinds/all.js":
        imports = (f'import {{ board as {kind}Board }} from "./{kind}.kind";\n' for kind in KINDS)
        boards = ", ".join(f"{kind}: {kind}Board" for kind in KINDS)
        return f"{''.join(imports)}export const boards = {{ {boards} }};\n"
    if name.endswith(".kind"):
        own = KINDS[Path(name).stem].script
        return own.read_text(encoding="utf-8") if isinstance(own, Path) else static(f"kinds/{own}")
    return static(name)


def style() -> str:
    return "\n".join(map(static, _STYLES))
