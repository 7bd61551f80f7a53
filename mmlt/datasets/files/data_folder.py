"""A user's data as training and testing see it: checked, labelled and split."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ...errors import UsageError
from ...record import RunRecord
from .ambiguous import Ambiguous
from .checked import Images
from .classes import MISSING, UNKNOWN, Classes
from .facts import decoding_for, read_facts
from .faults import NO_LABEL, UNREADABLE, describe_faults
from .format1 import format1_splits
from .hold_out import HELD_OUT_SHARE, hold_out
from .layout import Layout
from .leaks import find_leaks
from .masks import refuse_masks
from .names import some


class DataFolder:
    """``docs/data.md`` has the rules.

    Args:
        classes: the class names in label order, where they are not to come from the data.
        record: that of a trained model, whose decoding and hold-out then apply.
        earlier: that of the model that a new run starts from. Nothing that it was trained on is held out.
    """

    def __init__(
        self,
        layout: Layout,
        classes: Sequence[str] | None = None,
        skip_bad: bool = False,
        class_pairs: str | None = None,
        record: RunRecord | None = None,
        earlier: RunRecord | None = None,
    ) -> None:
        self.layout, self._record, self._earlier, self._skip_bad = layout, record, earlier, skip_bad
        self.naming = Classes(layout, classes, class_pairs)
        self.classes = self.naming.names
        self.entries = layout.entries
        #: Why rows and files were left out, by heading.
        self.faults: dict[str, list[str]] = defaultdict(list)
        #: How the hold-out came about, or empty where the data has its own evaluation split.
        self.draw = ''
        self.is_all_alike = self.is_announced = False
        self._stored: dict[str, Images] = {}
        if record and record.version == 1 and (then := format1_splits(layout, self.naming.label, record.class_counts)):
            self.entries = then[0]
            self.draw = 'by file name, as when the model was trained' if then[1] else ''
        elif self.entries.keys() == {'train'}:
            self._hold_out(self.stored('train'))
        elif record is None:
            self.check(*self.entries)
        else:
            self._keep_the_runs_hold_out(record)

    @property
    def has_own_validation(self) -> bool:
        """Whether anything may be chosen on ``val``, because the score comes from other images."""
        return {'val', 'test'} <= self.entries.keys()

    def standing_for(self, split: str) -> str:
        """Either of ``val`` and ``test`` stands in for the other."""
        if split == 'train' and split not in self.entries:
            raise UsageError(
                f'{self.layout.source.path} has no training images. Add a train folder or a train.csv, '
                'or give --data the one folder or label file to train on.'
            )
        return split if split in self.entries else 'val' if 'val' in self.entries else 'test'

    def split(self, name: str) -> Images:
        return self.stored(self.standing_for(name))

    def stored(self, split: str) -> Images:
        self.check(split)
        return self._stored[split]

    def count(self, split: str) -> int:
        return len(self._stored[split].labels if split in self._stored else self.entries[split])

    @cached_property
    def decoding(self) -> dict:
        if self._record:
            return dict(self._record.decoding)
        if self._earlier and self._earlier.version:
            return dict(self._earlier.decoding)
        return decoding_for(self.stored(next(iter(self.entries))).facts)

    @property
    def held_out(self) -> np.ndarray:
        return self.stored('test').digests.copy() if self.draw else np.zeros(0, np.int64)

    def check(self, *splits: str) -> None:
        """Read these splits, and report all their faults at once."""
        faults: dict[str, list[str]] = defaultdict(list)
        read = {split: self._read(split, faults) for split in splits if split not in self._stored}
        if not read:
            return
        if self._record is None:
            self._refuse_unusable(read, faults)
        for split, images in read.items():
            if not images.entries:
                raise UsageError(f'{self.layout.source.path} has no usable {split} image.\n{describe_faults(faults)}')
        if faults and not self._skip_bad:
            raise UsageError(
                f'{describe_faults(faults)}\nCorrect these, or go on without them with --skip-bad. '
                '`mmlt inspect` lists them all.'
            )
        self._stored.update(read)
        for heading, items in faults.items():
            self.faults[heading] += items

    def _read(self, split: str, faults: dict[str, list[str]], known_only: bool = False) -> Images:
        entries, labels, unknown = [], [], []
        for entry in self.entries[split]:
            label = self.naming.label(entry)
            if entry.fault:
                faults[entry.fault[0]].append(entry.where + entry.fault[1])
            elif label == MISSING:
                faults[NO_LABEL].append(entry.where + entry.path + (f' is {entry.name}' if entry.name else ''))
            elif label == UNKNOWN:
                unknown.append(entry)
            else:
                entries.append(entry)
                labels.append(label)
        if unknown and not known_only:
            raise self.naming.unknown(unknown)
        facts, unreadable = read_facts([entry.path for entry in entries], f'{self.layout.source.path} {split}')
        for row, fault in unreadable.items():
            faults[UNREADABLE].append(entries[row].where + fault)
        images = Images(entries, np.array(labels, np.int64), facts)
        return images.subset(facts['size'][:, 0] > 0) if unreadable else images

    def _refuse_unusable(self, read: dict[str, Images], faults: dict[str, list[str]]) -> None:
        tree = self.layout.tree
        for images in read.values():
            refuse_masks(tree, images.paths, images.labels, images.facts)
        if 'train' not in read:
            return
        trained = [self.classes[label] for label in np.unique(read['train'].labels)]
        if len(trained) < 2:
            raise UsageError(
                f'{self.layout.source.path} has training images of {len(trained)} classes ({some(trained)}), and needs '
                f'two. Give each class a folder, or each image a row in a CSV file.\n{describe_faults(faults)}'.strip()
            )
        for split, images in read.items():
            if images.entries and not np.isin(images.labels, read['train'].labels).any():
                first = images.entries[0]
                source = tree.relative(str(first.source.path) if first.source else first.path.rsplit('/', 2)[0])
                raise Ambiguous(
                    f'The {split} split of {tree.root} shares no class with training: it has '
                    f'{some([self.classes[label] for label in np.unique(images.labels)])}, and training has '
                    f'{some(trained)}. Use the same names, name the numbers in a classes.txt, or leave it out with',
                    *(('--exclude', source) if source != tree.root else ()),
                )

    def _hold_out(self, images: Images) -> None:
        record, root = self._record or self._earlier or RunRecord(), self.layout.source.path
        is_trained = np.isin(images.digests, record.trained)
        held = np.isin(images.digests, record.held_out) & ~is_trained
        self.draw = f'of the {len(record.held_out):,} that the model was trained without'
        if self._earlier and not (is_trained | held).all():
            held = self._draw(images, is_trained, first=held)  # a new run on more images scores some of those too
        elif not held.any():
            held = self._draw(images, np.zeros_like(held), first=held) & ~is_trained
            self.draw += ', less those that the model was trained on' if is_trained.any() else ''
        if not held.any() and is_trained.any():
            raise UsageError(
                f'The model was trained on every image that {root} could hold out. Restore the held-out images, or put '
                'new ones in DIR/test and pass --data DIR.'
            )
        if not held.any():
            raise UsageError(
                f'No class in {root} has two different images in different groups, so none can be held out. '
                'Add images, or a test folder.'
            )
        self._stored = {'train': images.subset(~held), 'test': images.subset(held)}
        self.entries = {split: part.entries for split, part in self._stored.items()}

    def _draw(self, images: Images, barred: np.ndarray, first: np.ndarray) -> np.ndarray:
        lots = np.where(first, np.iinfo(np.int64).min, images.digests)
        held = hold_out(images.labels, images.groups(), lots, barred)
        self.draw = 'about a fifth of each class; copies, look-alikes and groups stay on one side'
        if held.mean() < HELD_OUT_SHARE / 4:
            # Where whole classes look the same, likeness tells classes apart, and not objects.
            declared = images.declared_groups()
            plain = hold_out(images.labels, declared, lots, barred)
            if plain.sum() > 2 * held.sum():
                held, images.known_groups, self.is_all_alike = plain, declared, True
                self.draw = 'about a fifth of each class; whole classes look alike, so look-alikes are on both sides'
        return held

    def _keep_the_runs_hold_out(self, record: RunRecord) -> None:
        """A split that was made after training, or that format 1 did not see, may hold the training images."""
        if len(record.held_out) and 'train' in self.entries:
            scored = Images.together([self.stored(split) for split in self.entries if split != 'train'])
            if np.isin(scored.digests, record.trained).any():
                everything = Images.together([self.stored('train'), scored])
                if np.isin(everything.digests, record.held_out).any():
                    self._hold_out(everything)

    def leaks(self, split: str) -> dict[int, tuple[str, str]]:
        """As ``find_leaks``. A test is not stopped by a fault among the training images."""
        if 'train' not in self.entries:
            return {}
        training = self._stored.get('train') or self._read('train', defaultdict(list), known_only=True)
        return find_leaks(training, self.stored(split))
