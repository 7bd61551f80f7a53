"""What a correction offers."""

from collections.abc import Iterator

from ..linear_view import Linear
from ..run import Run


class Correction:
    """Makes a head for balanced classes, at a value of its one setting if it has one."""

    name: str
    setting = ''
    #: The values to search on validation images.
    grid: tuple[float, ...] = ()
    #: Why ``untuned`` can be trusted with no validation images. Empty where it cannot.
    rule = ''

    def applies(self, run: Run) -> bool:
        return True

    def head(self, run: Run, value: float) -> Linear:
        raise NotImplementedError

    def untuned(self, run: Run) -> tuple[str, Linear] | None:
        """Its setting and its head, where nothing can be searched."""
        return self.labelled(1), self.head(run, 1)

    def in_use(self, run: Run) -> float | None:
        """The value at which it is the model as trained, for a head that has this correction built in."""
        return None

    def searched(self, run: Run) -> Iterator[tuple[str, Linear]]:
        return ((self.labelled(value), self.head(run, value)) for value in self.grid)

    def labelled(self, value: float) -> str:
        return self.setting and f'{self.setting}={value:.3g}'
