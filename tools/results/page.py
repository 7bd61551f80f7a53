"""The tables and the plot of ``docs/results.md``."""

import re
from collections.abc import Iterable
from itertools import cycle
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, ScalarFormatter
from published import TOP1
from rows import DATA_SETS, SCORES, STANDARD_POOLS, data_set_of, is_as_configured, is_shipped_recipe

_SCORE_TITLES = ('Top-1', 'Held-out half', 'Many', 'Medium', 'Few')


def _markdown(titles: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    titles = list(titles)
    return ''.join(f'| {" | ".join(map(str, row))} |\n' for row in (titles, ['---'] * len(titles), *rows))


def _scores(row: dict) -> list[str]:
    return [row.get(key, '') for key in SCORES]


def _alpha(row: dict) -> str:
    return f'{row["alpha"]} ({row["alpha_rule"]})' if row.get('alpha') else ''


def _shipped_table(rows: list[dict]) -> str:
    def cells(row: dict) -> list:
        published = TOP1.get((row['config'], row.get('alpha_rule', '')), '')
        return [f'`{row["config"]}`', row['seed'], row['epochs'], _alpha(row), published, *_scores(row)]

    titles = ('Config', 'Seed', 'Epochs', 'α', 'Published', *_SCORE_TITLES)
    return _markdown(titles, map(cells, filter(is_shipped_recipe, rows)))


def _changed_table(rows: list[dict]) -> str:
    def cells(row: dict) -> list:
        settings = [re.sub(r'^[^=]*\.', '', change) for change in row['changes'].split()]
        settings += [] if row['pool'] in STANDARD_POOLS else [f'pool={row["pool"]}']
        return [f'`{row["config"]}`', ', '.join(settings), _alpha(row), *_scores(row)]

    changed = [row for row in rows if not is_shipped_recipe(row) and row.get('alpha_rule', 'tuned') in ('', 'tuned')]
    return _markdown(('Config', 'Changed', 'α', *_SCORE_TITLES), map(cells, changed))


def _published_table(rows: list[dict]) -> str:
    trained = {row['config'] for row in filter(is_shipped_recipe, rows)}
    figures = [(f'`{config}`', top1) for (config, _), top1 in TOP1.items() if config not in trained]
    return _markdown(('Config', 'Published'), figures)


def with_tables(page: str, rows: list[dict]) -> str:
    """The page, with a new table after each ``<!-- table: NAME -->``."""
    tables = {'shipped': _shipped_table(rows), 'changed': _changed_table(rows), 'published': _published_table(rows)}
    return re.sub(r'(<!-- table: (\w+) -->\n\n)(\|.*\n)*', lambda found: found[1] + tables[found[2]], page)


def write_plot(rows: list[dict], path: Path) -> None:
    shown = [row for row in rows if is_shipped_recipe(row) and is_as_configured(row) and row['seconds']]
    markers = dict(zip(sorted({row['hardware'] for row in shown}), cycle('so^D')))
    figure = Figure(figsize=(10, 4.2), layout='constrained')
    legend = {}
    for axes, (data_set, title) in zip(figure.subplots(1, 2), DATA_SETS.items()):
        axes.set(title=title, xlabel='training time, minutes', ylabel='top-1, per cent', xscale='log')
        labelled = set()
        for number, (hardware, marker) in enumerate(markers.items()):
            runs = [row for row in shown if data_set_of(row) == data_set and row['hardware'] == hardware]
            points = [(int(row['seconds']) / 60, float(row['top1'])) for row in runs]
            if points:
                legend[hardware] = axes.scatter(*zip(*points), marker=marker, color=f'C{number}')
            for row, point in zip(runs, points):
                if (row['config'], hardware) not in labelled:
                    labelled.add((row['config'], hardware))
                    name = row['config'].rpartition('_')[0]
                    axes.annotate(name, point, xytext=(6, -3), textcoords='offset points', fontsize=8)
        axes.set_xticks([1, 2, 5, 10, 20, 50, 100, 200])
        axes.autoscale()
        axes.margins(x=0.3)
        axes.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
        axes.spines[['top', 'right']].set_visible(False)
        axes.grid(alpha=0.25)
    figure.legend(list(legend.values()), list(legend), loc='outside lower center', ncols=3, frameon=False, fontsize=8)
    figure.savefig(path, dpi=110)
