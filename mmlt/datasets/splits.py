"""Whether the images behind a score are what they seem: unseen, and labelled as the model's classes are."""

from typing import Any

import numpy as np

from ..errors import UsageError
from ..record import RunRecord
from .digests import digests_of
from .files.names import normal_name
from .labels import classes_of
from .wrappers import lists_its_images, locate


def held_out_of(dataset: Any) -> np.ndarray:
    """The digests of the images that we held out of it, where its data had no split."""
    return np.concatenate([getattr(leaf, 'held_out', np.zeros(0, np.int64)) for leaf in locate(dataset)[0]])


def check_classes(dataset: Any, record: RunRecord) -> None:
    """Refuse a data set whose labels mean other classes than the model's."""
    theirs, ours = classes_of(dataset), record.classes
    numbered = [names == tuple(map(str, range(len(names)))) for names in (theirs, ours)]
    if any(numbered) and not all(name.isdecimal() for name in theirs + ours):
        return  # one side has no names, only label numbers
    for label, (their, our) in enumerate(zip(theirs, [*ours, None])):
        if our is None or _plain(their) != _plain(our):
            raise UsageError(
                f'Label {label} is {their!r} in the data, but {"no class" if our is None else repr(our)} in the '
                "model. Use `mmlt test --data DIR`, which goes by name, or give the data set the model's classes=[...]."
            )


def check_held_out(dataset: Any, record: RunRecord) -> None:
    """The host's runner builds the data before it reads the checkpoint, so the hold-out may be another draw."""
    if not lists_its_images(dataset) or all(getattr(leaf, 'checkpoint', None) for leaf in locate(dataset)[0]):
        return
    held_out = held_out_of(dataset)
    if len(held_out) and (record.version == 1 or np.isin(held_out, record.trained).any()):
        raise UsageError(
            'These are not the images that were held out in training. Use the mmlt command, which finds those.'
        )


def _plain(name: str) -> str:
    return normal_name(name).casefold()


def leak_note(dataset: Any, record: RunRecord) -> str:
    """What to say beside a score on these images, if anything."""
    if not lists_its_images(dataset):
        return ''
    if own := ' '.join(leaf.leak_note() for leaf in locate(dataset)[0] if hasattr(leaf, 'leak_note')).strip():
        return own
    seen = np.isin(digests_of(dataset), record.trained).sum() if len(record.trained) else 0
    return f'{seen:,} of the {len(dataset):,} scored images were trained on.' if seen else ''
