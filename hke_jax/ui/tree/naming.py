"""Suggesting names for groups, from the folders or the words that set their items apart."""

import collections
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float
from scipy import sparse

from hke_jax.data.items import Items
from hke_jax.hierarchy.identities import lineages
from hke_jax.hierarchy.labels import MAX_NAME_LENGTH
from hke_jax.hierarchy.tree import Tree
from hke_jax.study.curation.stated_groups import Mask, Members

_WORD = re.compile(r"(?<![\w'\u2019])[^\W\d_]{2,30}(?:['\u2019][^\W\d_]{1,2})?\b")
_FUNCTION_WORDS = frozenset(
    """about all am an and any are as at be been but by can could did do does for from get got had has have he
    her here him his how if in into is it it's its just let like me my need of on or our please she should so
    some tell than that the their them then there they this to want was we were what what's when where which
    who why will with would you your""".split()  # noqa: SIM905
)
_MOST_READ, _CHARACTERS_READ = 50_000, 1000
# A term must be this many times as common in a group as in all the items.
_LEAST_LIFT = 1.25
_LEAST_SHARE_OF_WORD, _LEAST_SHARE_OF_FOLDER = 0.25, 0.5
# A further word joins a name if it has this share of the first one's score.
_NEARLY_AS_GOOD = 0.4
_MOST_WORDS = 3
_STEM_LETTERS = 6


class _Term(NamedTuple):
    """`place` is where it stands, on average, in a group's items."""

    word: str
    score: float
    place: float


class _Terms(NamedTuple):
    """`places` is where each term first stands in each item, counted from 1; 0 where it is absent."""

    words: list[str]
    places: Float[sparse.csr_array, "items terms"]

    @classmethod
    def of(cls, items: Iterable[list[str]]) -> Self | None:
        numbers = collections.defaultdict[str, int](itertools.count().__next__)
        columns: list[int] = []
        places: list[int] = []
        ends = [0]
        for terms in items:
            first = dict(zip(terms[::-1], range(len(terms), 0, -1), strict=True))
            columns += map(numbers.__getitem__, first)
            places += first.values()
            ends.append(len(columns))
        return cls(list(numbers), sparse.csr_array((places, columns, ends), dtype=float)) if numbers else None

    def ranked(self, tree: Tree, rows: Members, homes: Members, least_share: float) -> Iterator[list[_Term]]:
        """Each node's best terms. A score is the term's part in the node's KL divergence from the root."""
        members, places = lineages(tree, homes), self.places[rows]
        counts, totals, sizes = members @ places.sign(), members @ places, members.sum(axis=1)
        counts, totals = counts.sorted_indices(), totals.sorted_indices()
        overall = counts[[0]].toarray()[0] / max(sizes[0], 1)
        for size, start, end in zip(sizes, counts.indptr, counts.indptr[1:], strict=False):
            terms, count = counts.indices[start:end], counts.data[start:end]
            share = count / max(size, 1)
            lift = share / overall[terms]
            score = share * np.log(lift) * ((share >= least_share) & (lift >= _LEAST_LIFT) & (count > 1))
            best = np.argsort(-score, kind="stable")[: 2 * _MOST_WORDS]
            place = totals.data[start:end] / count
            yield [_Term(self.words[terms[n]], score[n], place[n]) for n in best if score[n] > 0]


class NameSuggester:
    """The terms of a study's items, or of a sample of very many, which are read once."""

    def __init__(self, items: Items) -> None:
        self.items = items
        self._read = np.sort(np.random.default_rng(0).permutation(len(items))[:_MOST_READ])
        read = self._read.tolist()
        if items.files is not None:
            self._terms, self._least_share = (
                _Terms.of(_folders(items.names[item]) for item in read),
                _LEAST_SHARE_OF_FOLDER,
            )
        else:
            texts = [_words(items.text(item)) for item in read]
            self._terms, self._least_share = _Terms.of(_with_collocations(texts)), _LEAST_SHARE_OF_WORD

    def suggest(
        self, tree: Tree, placed: Mask, names: Mapping[int, str], is_minor: Bool[np.ndarray, " nodes"]
    ) -> list[str]:
        """One for each node, or none. No name is given twice or is in use, and minor nodes choose last."""
        suggested, taken = [""] * len(tree.parent), {name.casefold() for name in names.values()}
        if self._terms is None:
            return suggested
        rows = np.flatnonzero(placed[self._read[self._read < len(placed)]])
        ranked = list(self._terms.ranked(tree, rows, tree.node_of_item[self._read[rows]], self._least_share))

        def claim(node: int) -> tuple[bool, float]:
            return bool(is_minor[node]), -ranked[node][0].score * np.sqrt(tree.sizes[node])

        for node in sorted(
            (node for node, best in enumerate(ranked) if best and node not in names), key=claim
        ):
            options = _folder_names(ranked[node]) if self.items.files else _phrases(ranked[node])
            suggested[node] = next((each for each in options if each.casefold() not in taken), "")
            taken.add(suggested[node].casefold())
        return suggested


def _words(text: str) -> list[str]:
    words = _WORD.findall(text[:_CHARACTERS_READ].replace("_", " ").lower())
    return [word for word in words if word not in _FUNCTION_WORDS]


def _with_collocations(texts: list[list[str]]) -> Iterator[list[str]]:
    """Two words that mostly stand together, such as "top up", become one term."""
    counts = collections.Counter(itertools.chain.from_iterable(texts))
    pairs = collections.Counter(itertools.chain.from_iterable(map(itertools.pairwise, texts)))
    joined = {
        (a, b) for (a, b), count in pairs.items() if count > 2 and 2 * count > max(counts[a], counts[b])
    }
    for words in texts:
        terms: list[str] = []
        for word in words:
            terms.append(f"{terms.pop()} {word}" if terms and (terms[-1], word) in joined else word)
        yield terms


def _share_a_stem(first: str, second: str) -> bool:
    pairs = itertools.product(first.split(), second.split())
    return any(a.startswith(b[:_STEM_LETTERS]) or b.startswith(a[:_STEM_LETTERS]) for a, b in pairs)


def _folders(name: str) -> list[str]:
    return [folder[:MAX_NAME_LENGTH] for folder in name.split("/")[:-1]]


def _folder_names(ranked: list[_Term]) -> list[str]:
    """The best alone, and the innermost of equals. A folder further out would name more than this group."""
    return [max(ranked, key=lambda term: (term.score, term.place)).word]


def _phrases(ranked: list[_Term]) -> Iterator[str]:
    """The best words in the order in which they usually stand; then with one more, and so on."""
    ranked = [
        term
        for place, term in enumerate(ranked)
        if not any(_share_a_stem(term.word, better.word) for better in ranked[:place])
    ]
    good = sum(term.score >= _NEARLY_AS_GOOD * ranked[0].score for term in ranked[:_MOST_WORDS])
    for count in range(good, len(ranked) + 1):
        words = (term.word for term in sorted(ranked[:count], key=lambda term: term.place))
        yield " ".join(words)[:MAX_NAME_LENGTH]
