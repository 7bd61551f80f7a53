"""How much more memory this job may take on a Linux node."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

# For each version of cgroups: its limits, its use, and the part of that which is page cache and so gives way.
_V1 = (('memory.limit_in_bytes',), 'memory.usage_in_bytes', ('total_active_file', 'total_inactive_file'))
_V2 = (('memory.max', 'memory.high'), 'memory.current', ('active_file', 'inactive_file'))


def free_memory(held: int, ranks: int, root: Path = Path('/')) -> float:
    """The least that the node, any cgroup around us, and Slurm leave, in bytes.

    Slurm may enforce nothing and report no use, so that is taken as ``held`` plus ``ranks`` processes like this one.
    """
    node = _numbers(root / 'proc/meminfo').get('MemAvailable:', 0) << 10
    process = _numbers(root / 'proc/self/status').get('VmRSS:', 0) << 10
    return min(node, *_free_in_cgroups(root), _slurm_limit() - held - ranks * process)


def _numbers(path: Path) -> dict[str, int]:
    lines = map(str.split, _text(path).splitlines())
    return {words[0]: int(words[1]) for words in lines if len(words) > 1 and words[1].isdigit()}


def _text(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ''


def _free_in_cgroups(root: Path) -> Iterator[int]:
    for line in _text(root / 'proc/self/cgroup').splitlines():
        _, controllers, group = line.split(':', 2)
        if controllers and 'memory' not in controllers.split(','):
            continue
        limits, use, page_cache = _V1 if controllers else _V2
        # In a container, only the outer levels may exist.
        for level in (Path(group), *Path(group).parents):
            folder = root / 'sys/fs/cgroup' / controllers / level.relative_to('/')
            for limit in filter(str.isdigit, (_text(folder / name) for name in limits)):
                statistics = _numbers(folder / 'memory.stat')
                yield int(limit) - int(_text(folder / use) or 0) + sum(statistics.get(key, 0) for key in page_cache)


def _slurm_limit() -> float:
    def number(name: str) -> int:
        return int(os.environ.get(f'SLURM_{name}') or 0)

    megabytes = (
        number('MEM_PER_NODE')
        or number('MEM_PER_CPU') * number('CPUS_ON_NODE')
        or number('MEM_PER_GPU') * number('GPUS_ON_NODE')
    )
    return megabytes << 20 or math.inf
