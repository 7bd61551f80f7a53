"""The splits and classes that folder names give."""

from dataclasses import dataclass, field

from .ambiguous import Ambiguous
from .names import is_storage, name_key, normal_name, some, split_folders, split_named
from .tree import Folder


@dataclass(frozen=True)
class Place:
    """Where an image lies. ``is_plain``: the folder's whole name is the split's, so it beats ``test_2``."""

    split: str | None
    name: str | None
    is_plain: bool = False


@dataclass
class ClassFolders:
    """Each image's ``Place``. Its doubts count only where no label file makes the folders irrelevant."""

    top: Folder
    places: dict[str, Place] = field(default_factory=dict)
    empty_classes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    doubt: Ambiguous | None = None

    def __post_init__(self) -> None:
        self._classes: set[str] = set()
        self._read(self.top)

    def _read(self, folder: Folder) -> None:
        splits = split_folders(folder.folders)
        others = {name: below for name, below in folder.folders.items() if name not in splits}
        if splits and not self._is_one_more_class(folder, splits, others):
            self._place(folder.images, Place(None, None))
            for name in sorted(splits, key=lambda name: splits[name] != 'train'):
                self._read_classes(folder.folders[name], splits[name], split_named(name) is not None)
            self._read_classes(Folder(folder.path, folders=others), None)
            if list(splits.values()) == ['train'] and len(others) > 1 and all(map(_is_nested, others.values())):
                self.doubt = Ambiguous(
                    f'Cannot tell whether {folder.folders[next(iter(splits))].path} is a split, or a class like '
                    f'{some(others)}. If it is a class, rename it. Otherwise leave the others out with',
                    *(part for name in others for part in ('--exclude', name)),
                )
        elif wrapped := _wrapped(folder):
            self._place(folder.images, Place(None, None))
            self._read(wrapped)
        else:
            self._read_classes(folder, None)

    def _is_one_more_class(self, folder: Folder, splits: dict[str, str], others: dict[str, Folder]) -> bool:
        """Beside other folders of images, a lone "train" that holds no folders is a class. A "test" may be either."""
        name, *more = splits
        if more or not split_named(name) or _is_nested(folder.folders[name]):
            return False
        if all(map(is_storage, others)):
            return False
        if splits[name] != 'train' and name.lower() not in ('valid', 'dev'):
            self.doubt = Ambiguous(
                f'Cannot tell whether {folder.folders[name].path} is a class or holds unlabelled images. '
                'If it is a class, rename it. Otherwise leave it out with',
                *('--exclude', name),
            )
        return True

    def _read_classes(self, folder: Folder, split: str | None, is_plain: bool = False) -> None:
        self._place(folder.images, Place(split, None, is_plain))
        if len(folder.folders) == 1:
            [(name, only)] = folder.folders.items()
            is_known = name_key(name) in self._classes
            is_test_alone = split not in (None, 'train') and not self._classes
            if not is_known and (is_storage(name) or (_wrapped(folder) and not is_test_alone)):
                return self._read_classes(only, split, is_plain)
        if split or not self._classes:
            self.empty_classes += [normal_name(name) for name in folder.empty if split or not is_storage(name)]
        inner = [set(below.folders) for below in folder.folders.values()]
        splits_inside = split is None and all(names and all(map(split_named, names)) for names in inner)
        if len(inner) > 1 and len(shared := set.intersection(*inner)) > 1 and not splits_inside:
            self.notes.append(
                f'Every class folder of {folder.path} holds {some(sorted(shared))}. If those are the classes, '
                'list the paths in a list.txt: each image then takes the name of its own folder.'
            )
        for name, below in folder.folders.items():
            if name.lower() in ('unlabeled', 'unlabelled'):
                self._place(below.all_images(), Place(split, None))
                continue
            self._classes.add(name_key(name))
            self._place(below.all_images(), Place(split, normal_name(name), is_plain))
            for part in below.folders if splits_inside else ():
                self._place(below.folders[part].all_images(), Place(split_named(part), normal_name(name), True))

    def _place(self, images: list[str], place: Place) -> None:
        self.places.update(dict.fromkeys(images, place))


def _is_nested(folder: Folder) -> bool:
    return len(folder.all_images()) > 2 * len(folder.images)


def _wrapped(folder: Folder) -> Folder | None:
    """The one folder in this one, where it only holds further folders, as an unpacked archive does."""
    inner = list(folder.folders.values())
    return inner[0] if len(inner) == 1 and _is_nested(inner[0]) else None
