"""Vectors by row, all compared with a question's at once. An exact scan needs no rebuilding and misses nothing."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from registry.search.bert import Floats

_ENGLISH_SHARE = 0.8


class Vector(NamedTuple):
    main: Floats
    english: Floats | None


class Matrix:
    def __init__(self, chance: float) -> None:
        self._chance = np.float32(chance)
        self._main, self._english = _Rows(), _Rows()

    def put(self, row: int, vector: Vector) -> None:
        self._main.put(row, vector.main)
        if vector.english is not None:
            self._english.put(row, vector.english)

    def clear(self, row: int) -> None:
        self._main.clear(row)
        self._english.clear(row)

    def closeness(self, question: Vector) -> Floats:
        """Return each row's cosine, rescaled so that unrelated texts get 0. A row with no vector gets NaN."""
        cosines = self._main.times(question.main)
        if question.english is not None:
            english = self._english.times(question.english)
            cosines[: len(english)] += _ENGLISH_SHARE * np.nan_to_num(english - cosines[: len(english)])
        return (cosines - self._chance) / (1 - self._chance)

    @staticmethod
    def best_first(closeness: Floats) -> Iterator[int]:
        # Most questions are settled within the first rows, so the rest are sorted only if they are asked for.
        rows = np.flatnonzero(~np.isnan(closeness))
        first = min(256, len(rows) - 1)
        for part in np.split(rows[np.argpartition(-closeness[rows], first)], [first]) if len(rows) else ():
            yield from part[np.argsort(-closeness[part])].tolist()


class _Rows:
    """Rows in blocks that double in size, so that no row ever moves. Unused rows are zero and take no memory."""

    def __init__(self) -> None:
        self._blocks: list[Floats] = []
        self._count = 0

    def put(self, row: int, vector: Floats) -> None:
        self._count = max(self._count, row + 1)
        while self._count >= 2 ** len(self._blocks):
            self._blocks.append(np.zeros((2 ** len(self._blocks), len(vector)), np.float32))
        self._place(row)[:] = vector

    def clear(self, row: int) -> None:
        if row < self._count:
            self._place(row)[:] = 0

    def times(self, vector: Floats) -> Floats:
        """Return each row's dot product with the vector, or NaN for an empty row."""
        # `vecdot` stays on this thread, where a matrix product would wake BLAS's threads.
        parts = (np.vecdot(block[: self._count + 1 - len(block)], vector) for block in self._blocks)
        products = np.concatenate([vector[:0], *parts])
        products[products == 0] = np.nan
        return products

    def _place(self, row: int) -> Floats:
        block = self._blocks[(row + 1).bit_length() - 1]
        place: Floats = block[row + 1 - len(block)]
        return place
