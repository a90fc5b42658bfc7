"""From a file's words for items, which are numbers or names, to a study's item numbers."""

import collections
import itertools
import logging
import re
import unicodedata
from collections.abc import Collection, Sequence

import numpy as np
from jaxtyping import Bool

from hke_jax.data.answer_files.sheet import Sheet, each, is_missing, is_numeral, whole_number
from hke_jax.data.files import MAX_ITEMS
from hke_jax.data.spellings import SPELLINGS
from hke_jax.data.table import tidy
from hke_jax.errors import InputError
from hke_jax.screens.answers import Triplets, has_three_items

# The first item's number. "places" says besides that numbers are no names, even where items are named so.
FIRST_NUMBERS = {"0": 0, "1": 1, "places": 0, "places_from_1": 1}
NUMBERINGS = ("auto", *FIRST_NUMBERS, "names")
ABSENT = -1

_logger = logging.getLogger("hke_jax")


def are_usable(triplets: Triplets) -> Bool[np.ndarray, " rows"]:
    return np.all(triplets != ABSENT, axis=1) & has_three_items(triplets)


def _matches(words: Collection[str], names: Sequence[str]) -> dict[str, list[int]]:
    """The items that each word may name. The strictest spelling that finds any decides."""
    found: dict[str, list[int]] = {}
    for spelling in SPELLINGS:
        if len(found) == len(words):
            break
        items = collections.defaultdict(list)
        for item, name in enumerate(names):
            items[spelling(tidy(name))].append(item)
        found |= {
            word: items[key] for word in words if word not in found and (key := spelling(tidy(word))) in items
        }
    return found


def _words(sheets: Sequence[Sheet]) -> list[str]:
    """In the order of their first use."""
    return list(dict.fromkeys(itertools.chain.from_iterable(sheet.rows.flat for sheet in sheets)))


def _refusal(sheets: Sequence[Sheet], word: str, cause: str) -> InputError:
    found = ((sheet, row) for sheet in sheets for row in np.flatnonzero((sheet.rows == word).any(axis=1)))
    sheet, row = next(found)
    return sheet.grid.refusal(row, word, cause)


def _lookup(sheet: Sheet, item_of_word: dict[str, int]) -> Triplets:
    return each(lambda word: item_of_word.get(word, ABSENT), sheet.rows, int)


def _report_lookalikes(names: Sequence[str]) -> None:
    def plain(name: str) -> str:
        return " ".join(unicodedata.normalize("NFKC", name).casefold().strip(".,;").split())

    for first, second in itertools.pairwise(sorted(names, key=plain)):
        if plain(first) == plain(second):
            _logger.warning(
                "%r and %r are read as two items; spell them alike if they are one.", first, second
            )
            return


def _by_name(sheets: Sequence[Sheet], names: Sequence[str] | None) -> tuple[list[Triplets], Sequence[str]]:
    words = _words(sheets)
    if names is None:
        names = sorted({tidy(word) for word in words if not is_missing(word)})
        _report_lookalikes(names)
    found = _matches(words, names)
    for word in words:
        if word not in found and not is_missing(word):
            raise _refusal(sheets, word, f"and no item has that name; the items' names are like {names[0]!r}")
        if len(found.get(word, ())) > 1:
            first, second = (names[item] for item in found[word][:2])
            raise _refusal(sheets, word, f"which may be {first!r} or {second!r}; give the whole name")
    return [_lookup(sheet, {word: item for word, [item] in found.items()}) for sheet in sheets], names


def _by_number(sheet: Sheet, count: int | None, first: int) -> Triplets:
    words = [word for word in _words([sheet]) if not is_missing(word)]
    item_of_word = {}
    for word in words:
        number = whole_number(word)
        if number is None:
            cause = (
                "which is not plainly an item's number; write it in digits alone, or give --numbering=names"
            )
        elif number < 0:
            cause = "but no item's number is negative; if that stands for no answer, leave the cell empty"
        elif number < first:
            cause = "so its numbers do not start at 1; give --numbering=0"
        elif count is None and number - first >= MAX_ITEMS:
            cause = f"beyond the limit of {MAX_ITEMS:,} items; if these are labels, give --numbering=names"
        elif count is not None and number - first >= count:
            from_one = not first and number == count and 0 not in map(whole_number, words)
            remedy = "check --items, or give --numbering=names if these are names"
            remedy = "its numbers probably start at 1, so give --numbering=1" if from_one else remedy
            cause = f"but the {count:,} items are numbered from {first} to {count - 1 + first}; {remedy}"
        else:
            item_of_word[word] = number - first
            continue
        raise _refusal([sheet], word, cause)
    return _lookup(sheet, item_of_word)


def _names_beside_numbers(sheets: Sequence[Sheet], triplets: Sequence[Triplets]) -> list[str] | None:
    """Each number's name, or else the number itself; None if names and numbers do not pair off."""
    pairs = {
        (item, tidy(name))
        for sheet, items in zip(sheets, triplets, strict=True)
        if sheet.names is not None
        for item, name in zip(items.ravel().tolist(), sheet.names.flat, strict=True)
        if item != ABSENT and not is_missing(name)
    }
    name_of = dict(pairs)
    count = 1 + max(int(items.max(initial=ABSENT)) for items in triplets)
    names = [name_of.get(item, str(item)) for item in range(count)]
    return names if len(name_of) == len(pairs) and len(set(names)) == count else None


def _check_places(sheets: Sequence[Sheet], names: Sequence[str], declared: int | None) -> None:
    """Refuses numbers that name some items and are the places of others, as 2 is of 2.png and 10.png."""
    numbers = {word: whole_number(word) for word in _words(sheets) if not is_missing(word)}
    found = _matches(numbers, names)
    first = (
        int(len(names) in numbers.values() and 0 not in numbers.values()) if declared is None else declared
    )
    places = {word: number - first for word, number in numbers.items() if number is not None}
    if len(places) < len(numbers) or not all(0 <= place < len(names) for place in places.values()):
        return
    if len(found) < len(numbers):
        _report_text_order(names)
        return
    for word, place in places.items():
        if place not in found[word]:
            cause = (
                f"which as a name is {names[found[word][0]]!r}, and as a place from {first} is"
                f" {names[place]!r}; give --numbering=names for the first, or"
                f" --numbering={'places_from_1' if first else 'places'} for the second"
            )
            raise _refusal(sheets, word, cause)


def _report_text_order(names: Sequence[str]) -> None:
    """Whoever numbered img1 to img12 hardly thinks of img10 as the second."""
    if all(before < after for before, after in itertools.pairwise(names)):
        for before, after in itertools.pairwise(names):
            if re.sub(r"\d+", "0", before) == re.sub(r"\d+", "0", after) and len(before) > len(after):
                _logger.warning(
                    "Numbers are read as places, and the items are in text order, with %r before %r;"
                    " if yours were in another order, give names in the answers.",
                    *(before, after),
                )
                return


def numbered(
    sheets: Sequence[Sheet], names: Sequence[str] | None, numbering: str
) -> tuple[list[Triplets], Sequence[str]]:
    """Each sheet's rows as item numbers, `ABSENT` for an empty cell; and the items' names."""
    named = [sheet if sheet.names is None else sheet._replace(rows=sheet.names) for sheet in sheets]
    has_names = names is not None and any(name != str(item) for item, name in enumerate(names))
    has_both = all(sheet.names is not None for sheet in sheets)
    words = [word for word in _words(sheets) if not is_missing(word)]
    if numbering == "names" or 2 * sum(map(is_numeral, words)) < len(words):
        if names is not None and not has_names:
            raise _refusal(
                named, _words(named)[0], "but the items have only numbers; give --items with names"
            )
        return _by_name(named, names)
    if numbering == "auto" and names is not None and has_names:
        if has_both and _matches(_words(named), names):
            return _by_name(named, names)
        if has_both:
            _logger.warning(
                "No item has a name that the answers use, so their numbers are taken as the items'."
            )
        elif not all(map(is_numeral, words)) and len(_matches(words, names)) == len(words):
            return _by_name(sheets, names)

    firsts = [FIRST_NUMBERS.get(numbering, sheet.grid.reading.first_number) for sheet in sheets]
    if names is not None and has_names and not numbering.startswith("places"):
        for first in dict.fromkeys(firsts):
            _check_places(
                list(itertools.compress(sheets, [number == first for number in firsts])), names, first
            )
    count = None if names is None else len(names)
    triplets = [_by_number(sheet, count, first or 0) for sheet, first in zip(sheets, firsts, strict=True)]
    names = names or _names_beside_numbers(sheets, triplets)
    return _by_name(named, None) if names is None else (triplets, names)
