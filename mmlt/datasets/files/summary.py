"""Say what was read."""

from collections import Counter

from ...text import printable
from .data_folder import DataFolder
from .names import some


def unused_images(folder: DataFolder) -> list[str]:
    """Those that no split lists, which have no label or belong to a split that is set aside."""
    layout = folder.layout
    used = {entry.path for entries in (*layout.entries.values(), *folder.entries.values()) for entry in entries}
    return [] if layout.is_file else [path for path in layout.tree.images if path not in used]


def unused_files(folder: DataFolder) -> list[str]:
    layout = folder.layout
    used = {entry.path for entries in layout.entries.values() for entry in entries}
    used |= {str(file.path) for file in layout.used_files} | {str(layout.names_file)}
    return [] if layout.is_file else [path for path in layout.tree.others if path not in used]


def _label_sources(folder: DataFolder) -> str:
    layout, found = folder.layout, []
    sources = dict.fromkeys(entry.source for entries in folder.entries.values() for entry in entries)
    for file in dict.fromkeys([*sources, *layout.used_files] if any(sources) else sources):
        if file is None:
            found.append('class folders')
        else:
            how = file.how or ('paths' if any(other.how for other in layout.used_files) else 'folders of its paths')
            found.append(f'{layout.tree.relative(str(file.path))} ({how}{", with splits" * file.has_split_column})')
    return some(found) + (
        f'; names from {layout.names_file.name}' if layout.names_file and folder.naming.is_listed else ''
    )


def summary(folder: DataFolder) -> str:
    layout, relative = folder.layout, folder.layout.tree.relative
    sizes = [
        f'{folder.count(split):,} {"held out" if folder.draw and split == "test" else split}'
        for split in folder.entries
    ]
    lines = [
        f'Labels: {_label_sources(folder)}',
        f'Images: {", ".join(sizes)}' + (f' ({folder.draw})' if folder.draw else ''),
        f'Classes: {len(folder.classes):,} ({some(folder.classes, 10)})',
    ]
    if merged := [' = '.join(names) for names in folder.naming.spellings.values() if len(names) > 1]:
        lines.append(f'Spellings of one class: {some(merged)}')
    if layout.source.group:
        groups = {entry.group for entries in folder.entries.values() for entry in entries} - {''}
        lines.append(f'Groups: {len(groups):,} values of {layout.source.group}')
    places = Counter(
        relative(path).rpartition('/')[0].partition('/')[0] or 'the top folder' for path in unused_images(folder)
    )
    others = unused_files(folder)
    left_out = [
        (places.total(), 'image', f' with no label or no split, in {some(places, 3)}'),
        (len(layout.repeated), 'repeated row', ''),
        (len(layout.tree.excluded), 'file', ' by --exclude'),
        (len(others), 'other file', f' ({some(list(map(relative, others)), 3)})'),
    ]
    lines += [f'Left out: {count:,} {what}{"s" * (count > 1)}{why}' for count, what, why in left_out if count]
    lines += [note for file in layout.used_files for note in file.notes] + folder.naming.notes + layout.notes
    lines += [] if layout.used_files else layout.folders.notes
    return '\n  '.join(map(printable, [f'Read {layout.source.path}', *lines]))
