"""Which answers of a file a study has had from an earlier export of the same experiment.

Equal answers prove nothing one by one, since people repeat themselves and agree with each other.
"""

import logging
from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Bool, Int

from hke_jax.screens.answers import Answers

Keys = Int[np.ndarray, " rows"]

_SHORTEST_RUN = 3
# A later export may have lost or corrected a few rows. People who answer again differ more.
_NEARLY_ALL = 0.98

_log = logging.getLogger("hke_jax")


def new_rows(given: Answers, held: Answers, times: np.ndarray, nobody: int) -> Bool[np.ndarray, " rows"]:
    """The rows of `given` that are not among the `held`.

    Both number their participants alike, with `nobody` for no name. Each import has one of the `times`.
    """
    both = Answers.joined([given, held])
    what, whose = _keys(both)
    run_start, run = _shared_run(*np.split(whose, [given.size]))
    is_new, lost_names = np.arange(given.size) >= run, 0
    for rows in np.split(np.arange(held.size), np.flatnonzero(np.diff(times)) + 1):
        if run and rows[-1] >= run_start and rows[0] < run_start + run:
            continue
        # The same file may have been read before without its column of people.
        is_anonymous = np.all(held.participant[rows] == nobody)
        rows = rows if is_anonymous else rows[np.isin(held.participant[rows], given.participant)]
        keys, open_rows = what if is_anonymous else whose, np.flatnonzero(is_new)
        again = open_rows[_paired(keys[open_rows], keys[given.size + rows])]
        if len(again) >= _NEARLY_ALL * len(rows):
            is_new[again] = False
            lost_names += is_anonymous * np.sum(given.participant[again] != nobody)
        elif 2 * len(again) > max(min(len(rows), given.size), 2 * _SHORTEST_RUN):
            _log.warning(
                "%s of the answers equal those of an earlier import, but not all of it is among them, so they"
                " count as repeats; if they are the same answers, fit the last export in another --workdir.",
                f"{len(again):,}",
            )
    if lost_names:
        _log.warning(
            "The study holds %s of the answers without their participants; another --workdir keeps them.",
            f"{lost_names:,}",
        )
    return is_new


def exported_twice(files: Sequence[Answers]) -> Iterator[tuple[int, int, Bool[np.ndarray, " rows"]]]:
    """Each file that holds nearly all of a smaller one or continues it; that one; and its new rows."""
    sizes = [file.size for file in files]
    if np.count_nonzero(sizes) < 2:
        return
    distinct, numbers = np.unique(_keys(Answers.joined(files))[1], return_inverse=True)
    keys, last_file = np.split(numbers, np.cumsum(sizes)[:-1]), np.full(len(distinct), -1)
    for file in np.argsort(sizes, kind="stable").tolist():
        shared = np.bincount(last_file[keys[file]] + 1, minlength=2)[1:]
        last_file[keys[file]] = file
        if shared[other := int(shared.argmax())] >= _SHORTEST_RUN:
            again = _paired(keys[file], keys[other])
            if len(again) < _NEARLY_ALL * sizes[other]:
                again = np.arange(_shared_run(keys[file], keys[other])[1])
            if len(again):
                yield file, other, ~np.isin(np.arange(sizes[file]), again)


def _keys(answers: Answers) -> tuple[Keys, Keys]:
    """Equal for equal answers; and for equal answers of one person."""
    packed = np.ravel_multi_index(tuple(answers.triplets.T), (answers.triplets.max() + 1,) * 3)
    what = np.unique(2 * packed + answers.anchored, return_inverse=True)[1]
    return what, what * (answers.participant.max() + 1) + answers.participant


def _shared_run(given: Keys, held: Keys) -> tuple[int, int]:
    """Where in `held` the rows of `given` begin, and how many follow until either ends; or 0 and 0."""
    if min(len(given), len(held)) >= _SHORTEST_RUN:
        windows = np.lib.stride_tricks.sliding_window_view(held, _SHORTEST_RUN)
        for start in np.flatnonzero((windows == given[:_SHORTEST_RUN]).all(axis=1)).tolist():
            length = min(len(given), len(held) - start)
            if np.array_equal(given[:length], held[start : start + length]):
                return start, length
    return 0, 0


def _paired(given: Keys, held: Keys) -> Int[np.ndarray, " pairs"]:
    """The earliest rows of `given` that each have an equal row of their own in `held`."""
    rows, held = np.flatnonzero(np.isin(given, held)), np.sort(held)
    rows = rows[np.argsort(given[rows], kind="stable")]
    keys = given[rows]
    rank = np.arange(len(keys)) - np.searchsorted(keys, keys)
    return rows[rank < np.searchsorted(held, keys, "right") - np.searchsorted(held, keys)]
