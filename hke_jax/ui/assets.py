"""The page's script and style, joined from `static/` as they are needed. There is no build step."""

import importlib.resources
import re

_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(\w+\.js)";\n', re.MULTILINE)
_STYLES = ("base.css", "questions.css", "tree.css", "people.css")


def static(name: str) -> str:
    return importlib.resources.files("hke_jax.ui").joinpath("static", name).read_text(encoding="utf-8")


def script(entry: str) -> str:
    """A module after all that it imports, as one: a notebook cannot fetch a module's siblings."""
    sources: dict[str, str] = {}

    def add(name: str) -> None:
        if name not in sources:
            source = static(name)
            for imported in _IMPORT.findall(source):
                add(imported)
            sources[name] = _IMPORT.sub("", source)

    add(entry)
    return "\n".join(sources.values())


def style() -> str:
    return "\n".join(map(static, _STYLES))
