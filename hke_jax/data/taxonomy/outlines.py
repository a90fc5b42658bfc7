"""A taxonomy as lines: each a name whose indentation shows its depth, or each a path."""

import collections
import re
from collections.abc import Iterator, Mapping, Sequence

from hke_jax.data.label_cells import SLASH, separator_of, tidy_label
from hke_jax.errors import InputError
from hke_jax.hierarchy.labels import Label

FORMS = (
    "give a name a line, indented below its parent; or a path a line, as in 'pets > cats'; or a table headed"
    ' level_1, level_2, or name, parent; or JSON such as {"pets": ["cats", "dogs"]}'
)
CHILDREN_KEYS = ("children", "subcategories", "subcategory", "items", "nodes")

_HEADING = re.compile(r"(#{1,6})\s+")
# Spaces, bullets, dashes, and the lines of a drawn tree. Before a digit, a sign may be part of the name.
_DRAWN = r"\s\u2500-\u257f•◦▪·"
_DEPTH = re.compile(
    rf"(?:[{_DRAWN}|`+*\\>\u2013\u2014-]|[._]{{2}})*(?<![*+])(?=[^\W\d])|[{_DRAWN}|`+*\\-]*(?:[{_DRAWN}]|$)|"
)
_NUMBERING = re.compile(r"(\d+(?:\.\d+)+\.?|\d+[.)])\s+")
# Google's and Shopify's lists have an id before each path.
_ID = re.compile(r"(\d+ -|\S+://\S+ *:) +")
# A rule, and the first and last lines that `tree` prints.
_NO_NAME = re.compile(r"[-=_*./ ]*|\d+ director(y|ies)(, \d+ files?)?|Folder PATH .*|Volume serial .*|\w:\.")
_OTHER_SEPARATOR = re.compile(r"[^|;,\\]+?(::|[|;,\\])|\w*\d+ (?=\w*\d+$)")
_MARKUP = re.compile(
    r"""<[?!/]?\w.*>  # XML
    | \(.*([,(].*\).*|[;,:(].?)$  # Newick
    | [\[{]\s*(["'{\[].*)?$ | .*[{};]$ | @prefix | .*\ =  # JSON, DOT, Turtle and TOML
    | .*\ \|$ | .*\x1b  # a table of Markdown, and a terminal's colours
    | .*:\ +[\[{] | (name|id|value|label|parent|children|subcategories):  # YAML's lists and records
    """,
    re.VERBOSE,
)


def is_delimited(lines: Mapping[int, str]) -> bool:
    """Whether these are the rows of a table. In a name, a space follows a comma."""
    rows = sum(bool(re.search(r"^[^\t>]*[\w\"](\t+|[,;|])[\w\"]", line)) for line in lines.values())
    return 3 * rows >= len(lines) > 0 and not any(re.match(r"[ (<\[{]|- ", line) for line in lines.values())


def of_outline(
    source: str, lines: Mapping[int, str], unit: str, is_markdown: bool = False
) -> Iterator[Label]:
    """Each line is inside the last one that is indented less. With no indentation at all, lines are paths."""
    lines = {at: line.rstrip() for at, line in lines.items() if line.strip()}
    if not (is_markdown or _has_headings(list(lines.values()))):
        lines = {at: line for at, line in lines.items() if not re.match(r"\s*(#|//)", line)} or lines
    if all(map(_ID.match, lines.values())):
        lines = {at: _ID.sub("", line, 1) for at, line in lines.items()}
    entries = {at: _entry(line) for at, line in lines.items()}
    numbers = {at: found for at, (_, name) in entries.items() if (found := _NUMBERING.match(name))}
    # Unless they count from one, they are parts of names, as in "2.5 inch drives".
    if len(numbers) > 1 and re.fullmatch(r"1(\.1)*[.)]?", next(iter(numbers.values()))[1]):
        for at, number in numbers.items():
            depth, name = entries[at]
            entries[at] = depth + 0.5 + number[1].strip(".").count(".") / 100, name[number.end() :]
    is_yaml = any(name.endswith(":") for _, name in entries.values())
    for at, (_, name) in entries.items():
        if _MARKUP.match(name) or (is_yaml and re.search(": | # ", name)):
            raise InputError(f"{unit} {at} of {source} has {name[:60]!r}, which is markup; {FORMS}.")
    entries = {at: entry for at, entry in entries.items() if not _NO_NAME.fullmatch(entry[1])}
    names, is_flat = (
        [name for _, name in entries.values()],
        len({depth for depth, _ in entries.values()}) <= 1,
    )
    if 2 * sum(": " in name for name in names) > len(names):
        raise InputError(
            f"The lines of {source} are like {names[-1][:60]!r}, with more than a name; {FORMS}."
        )
    separator = separator_of(names, source)
    if is_flat:
        _check_flat(source, names, separator)
    open_groups = [(-9.0, Label())]
    for at, (depth, name) in entries.items():
        while open_groups[-1][0] >= depth:
            open_groups.pop()
        path = separator.split(name) if is_flat else [name.rstrip(":/")]
        open_groups.append((depth, tidy_label([*open_groups[-1][1], *path], f"{unit} {at} of {source}")))
        yield open_groups[-1][1]


def _check_flat(source: str, names: Sequence[str], separator: re.Pattern[str]) -> None:
    """Refuses lines that show a tree in some other way than as paths."""
    words = [name.split() for name in names]
    heads = collections.Counter(found[0] for name in names if (found := _OTHER_SEPARATOR.match(name)))
    if separator is not SLASH:
        if all(re.search(r"->|^\S*\d", name) for name in names):
            check_are_paths(source, [separator.split(name) for name in names])
    elif any(len({each[side] for each in words}) < len(words) for side in (0, -1)):
        check_no_pairs(source, words)
    if separator is SLASH and 2 * sum(count for count in heads.values() if count > 1) >= max(len(names), 1):
        raise InputError(
            f"Many lines of {source} begin alike, as with {heads.most_common(1)[0][0]!r}, and are no"
            f" paths; {FORMS}."
        )


def _has_headings(lines: Sequence[str]) -> bool:
    """Outside Markdown's own files, # starts a comment if the other lines show the tree by themselves."""
    others = [line for line in lines if not line.startswith("#")]
    if any(" > " in line for line in others) or not any(map(_HEADING.match, lines)):
        return False
    if len({heading[1] for heading in map(_HEADING.match, lines) if heading}) > 1:
        return True
    has_sections = any(map(_HEADING.match, lines[lines.index(others[0]) :])) if others else True
    return (
        has_sections
        and len({_entry(line)[0] for line in others}) <= 1
        and not any("/" in each for each in others)
    )


def _entry(line: str) -> tuple[float, str]:
    """A line's depth and its name. Headings stand further out than any other line."""
    line = re.sub(r"(\*\*|`)(\w.*?)\1", r"\2", line)
    if heading := _HEADING.match(line):
        return len(heading[1]) - 7, line[heading.end() :]
    indent = found[0] if (found := _DEPTH.match(line)) else ""
    depth, name = len(indent.expandtabs(4)), line[len(indent) :]
    return depth, re.sub(r"""^(["'])([^"']*)\1(:?)$""", r"\2\3", name)


def check_no_pairs(source: str, paths: Sequence[Sequence[str]]) -> None:
    if all(len(path) == 2 for path in paths):
        pairs = [(first.strip(), second.strip()) for first, second in paths if first != second]
        for name in sorted({first for first, _ in pairs} & {second for _, second in pairs})[:1]:
            raise InputError(
                f"{source} has {name!r} on both sides, as pairs of parent and child do; if they are such,"
                " give a table headed parent, name, and else one headed level_1, level_2 and so on."
            )


def check_are_paths(source: str, paths: Sequence[Sequence[str]]) -> None:
    """Rows that all begin differently are rather names, each beside its id, its parent or a note."""
    check_no_pairs(source, paths)
    are_words = all(re.fullmatch(r"\D+\t[^\d\s]+", f"{path[0]}\t{path[-1]}") for path in paths)
    are_words &= len({path[-1] for path in paths}) == len(paths)
    if len({path[0] for path in paths}) == len(paths) > (4 if are_words else 1):
        raise InputError(f"No two rows of {source} begin alike, so they are no paths of a tree; {FORMS}.")
