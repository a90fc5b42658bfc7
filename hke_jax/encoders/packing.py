"""Packing the pieces of texts into rows of one length, with little padding."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Int


def rows_of(pieces: Sequence[Any], length: int, most: int, keeps_order: bool = False) -> list[list[int]]:
    """The pieces in each row, by first-fit decreasing or, to keep their order, by next-fit."""
    sizes, room = np.array([*map(len, pieces)]), np.full(len(pieces), length)
    rows, row = list[list[int]](), 0
    for piece in range(len(pieces)) if keeps_order else np.argsort(-sizes, kind="stable").tolist():
        first = row if keeps_order else 0
        row = first + int(np.argmax(room[first : len(rows) + 1] >= sizes[piece]))
        rows += [[]] * (row == len(rows))
        rows[row].append(piece)
        room[row] = room[row] - sizes[piece] if len(rows[row]) < most else -1
    return rows


def packed(
    pieces: Sequence[np.ndarray], rows: Sequence[Sequence[int]], length: int, most: int
) -> tuple[np.ndarray, Int[np.ndarray, "rows length"], Int[np.ndarray, "rows most"]]:
    """The filled rows; a mask that numbers each row's pieces from 1; and which pieces those are, or -1."""
    x = np.zeros((len(rows), length, *pieces[0].shape[1:]), pieces[0].dtype)
    mask, slots = np.zeros(x.shape[:2], np.int32), np.full((len(rows), most), -1)
    for row, members in enumerate(rows):
        if members:
            numbers = np.repeat(np.arange(len(members)) + 1, [len(pieces[each]) for each in members])
            x[row, : len(numbers)] = np.concatenate([pieces[each] for each in members])
            mask[row, : len(numbers)], slots[row, : len(members)] = numbers, members
    return x, mask, slots
