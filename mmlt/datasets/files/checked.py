"""Images that have been decoded once and found usable."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from .label_file import Entry
from .look_alikes import joined, look_alike_groups


@dataclass
class Images:
    """Each has a label and a row of ``facts.FACTS``."""

    entries: list[Entry]
    labels: np.ndarray
    facts: np.ndarray
    known_groups: np.ndarray | None = field(default=None, repr=False)

    @property
    def paths(self) -> list[str]:
        return [entry.path for entry in self.entries]

    @property
    def digests(self) -> np.ndarray:
        return self.facts['digest']

    def declared_groups(self) -> np.ndarray:
        """A number for each row, shared by copies and by the rows of one ``--group``."""
        numbers: dict[str | int, int] = {}
        named = [numbers.setdefault(entry.group or row, row) for row, entry in enumerate(self.entries)]
        return joined(self.digests, np.array(named, np.int64))

    def groups(self) -> np.ndarray:
        """The same, with look-alikes too."""
        if self.known_groups is None:
            self.known_groups = look_alike_groups(self.facts, self.labels, self.declared_groups())
        return self.known_groups

    def subset(self, mask: np.ndarray) -> 'Images':
        groups = None if self.known_groups is None else self.known_groups[mask]
        return Images([self.entries[row] for row in np.flatnonzero(mask)], self.labels[mask], self.facts[mask], groups)

    @staticmethod
    def together(parts: Sequence['Images']) -> 'Images':
        labels, facts = (np.concatenate([getattr(part, name) for part in parts]) for name in ('labels', 'facts'))
        return Images([entry for part in parts for entry in part.entries], labels, facts)
