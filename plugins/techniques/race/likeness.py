"""Which rows a text is about, guessed from the uncommon words that they share."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from apo import Example, words

_COMMON = 0.3  # of the rows; such a word singles none out
_WORDS_READ = 300  # of a row


class Likeness:
    def __init__(self, rows: Sequence[Example]) -> None:
        self._rows = rows
        places: dict[str, list[int]] = defaultdict(list)
        for index, row in enumerate(rows):
            for word in set(words(row.text)[:_WORDS_READ]):
                places[word].append(index)
        self._places = {word: found for word, found in places.items() if len(found) <= _COMMON * len(rows)}

    def resembling(self, rows: Sequence[Example]) -> list[Example]:
        """The rows that have words which all of these have, the closest first."""
        return self._ranked(set.intersection(*(self._uncommon(row.text) for row in rows)), 0)

    def concerned(self, text: str, sources: Sequence[Example]) -> list[Example]:
        """The rows that an instruction seems to speak of. Words that it took from `sources` count before any others."""
        mentioned = self._uncommon(text)
        return self._ranked(mentioned & self._uncommon(" ".join(row.text for row in sources)) or mentioned, 0.5)

    def _uncommon(self, text: str) -> set[str]:
        return set(words(text)) & self._places.keys()

    def _ranked(self, some: set[str], floor: float) -> list[Example]:
        """Down to `floor` times the closeness of the first. Whole numbers keep the order the same on every run."""
        closeness: Counter[int] = Counter()
        for word in some:
            weight = round(100 * math.log(len(self._rows) / len(self._places[word])))
            closeness.update(dict.fromkeys(self._places[word], weight))
        ranked = sorted(closeness, key=lambda index: (-closeness[index], index))
        return [self._rows[index] for index in ranked if closeness[index] >= floor * closeness[ranked[0]]]
