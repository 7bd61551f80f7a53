"""The report's figures. Each run keeps one colour throughout."""

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, StrMethodFormatter

from ...text import printable
from ..plots import new_plot
from .summary import Summary

_MOST_POINTS = 20
_MOST_NAMES = 12
_GROUPS = ('many', 'medium', 'few')


def short(name: str, most: int = 32) -> str:
    name = printable(name)
    return name if len(name) <= most else f'{name[: most // 2 - 1]}…{name[-most // 2 :]}'


def _legend(axes: Axes, handles: list, labels: list[str], **placement: object) -> None:
    # Given outright, as a label that starts with an underscore would be dropped.
    axes.legend(handles, labels, fontsize=8, **placement)  # type: ignore[call-overload]


def _chart(runs: Sequence[Summary], x_label: str, y_label: str, draw: Callable) -> Figure | None:
    """``draw(axes, run, colour)`` gives the run's legend handle, or None where the run has nothing to show."""
    figure, axes = new_plot(x_label, y_label)
    drawn = [(draw(axes, run, f'C{number}'), short(run.name)) for number, run in enumerate(runs)]
    shown = [pair for pair in drawn if pair[0] is not None]
    if not shown:
        return None
    handles, labels = map(list, zip(*shown))
    _legend(axes, handles, labels, loc='lower left', bbox_to_anchor=(0, 1), ncols=2, frameon=False)
    return figure


def curve(runs: Sequence[Summary], kind: str, x_label: str, y_label: str) -> Figure | None:
    def draw(axes: Axes, run: Summary, colour: str) -> object:
        points = run.curves[kind]
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        marker = 'o' if len(points) <= _MOST_POINTS else ''
        return (
            axes.plot(list(points), list(points.values()), color=colour, marker=marker)[0] if len(points) > 1 else None
        )

    return _chart(runs, x_label, y_label, draw)


def _name_points(axes: Axes, names: list[str], counts: np.ndarray, values: np.ndarray) -> None:
    """All of a few classes, with close names stacked. Of many, those furthest from the rest that have room."""
    places = np.stack([np.log(counts), values], axis=1)
    places = (places - places.min(axis=0)) / np.maximum(np.ptp(places, axis=0), 1e-9)
    taken: list[int] = []
    for point in np.argsort(-np.abs(values - np.median(values)), kind='stable'):
        close = (np.abs(places[point] - places[taken]) < (0.3, 0.06)).all(axis=1).sum()
        if len(taken) < _MOST_NAMES and (not close or len(names) <= _MOST_NAMES):
            taken.append(point)
            side, step = ('right', -4) if places[point, 0] < 0.15 else ('left', 4)
            spot, offset = (counts[point], values[point]), (step, 4 + 9 * close)
            axes.plot(*spot, '.', color='C0', markersize=3)
            axes.annotate(short(names[point], 18), spot, offset, textcoords='offset points', ha=side, fontsize=7)


def against_count(runs: Sequence[Summary], values_of: Callable, y_label: str) -> Figure | None:
    """A dot for each class, and a line through the means of classes of similar size."""

    def draw(axes: Axes, run: Summary, colour: str) -> object:
        if (values := values_of(run)) is None:
            return None
        order = np.array([j for j in np.argsort(run.counts) if not np.isnan(values[j])])
        counts, values = np.maximum(run.counts[order], 0.5), values[order]
        if len(order) < 2:
            return None
        if not axes.texts:
            _name_points(axes, [run.classes[label] for label in order], counts, values)
        if len(order) > _MOST_POINTS:
            faint = float(np.clip(60 / len(order), 0.03, 0.35))
            axes.scatter(counts, values, s=9, color=colour, alpha=faint, linewidths=0, rasterized=True)
            bins = np.linspace(np.log(counts[0]), np.log(counts[-1]), _MOST_POINTS // 2 + 1)[1:-1]
            groups = np.digitize(np.log(counts), bins)
            counts, values = (np.array([v[groups == g].mean() for g in np.unique(groups)]) for v in (counts, values))
        axes.set_xscale('log')
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.xaxis.set_major_formatter(StrMethodFormatter('{x:g}'))
        axes.tick_params(axis='x', which='minor', labelbottom=False)
        axes.xaxis.set_inverted(True)
        return axes.plot(counts, values, 'o-', color=colour, markersize=4)[0]

    return _chart(runs, 'training images of the class (head to tail)', y_label, draw)


def shot_groups(runs: Sequence[Summary]) -> Figure | None:
    groups = [group for group in _GROUPS if any(group in run.scores for run in runs)]
    if len(groups) < 2:
        return None
    offsets = iter((np.arange(len(runs)) + 0.5) * 0.8 / len(runs) - 0.4)

    def draw(axes: Axes, run: Summary, colour: str) -> object:
        heights = [run.scores.get(group, np.nan) for group in groups]
        axes.set_xticks(range(len(groups)), [f'{group}-shot' for group in groups])
        axes.set_ylim(0, 100)
        return axes.bar(np.arange(len(groups)) + next(offsets), heights, 0.8 / len(runs), color=colour)

    return _chart(runs, '', 'accuracy (%)', draw)


def calibration(runs: Sequence[Summary]) -> Figure | None:
    def draw(axes: Axes, run: Summary, colour: str) -> object:
        share, confidence, accuracy = run.calibration
        if len(share) < 2:
            return None
        axes.plot([0, 100], [0, 100], ':', color='grey', linewidth=1)
        axes.scatter(100 * confidence, 100 * accuracy, s=6 + 250 * share, color=colour, alpha=0.6)
        return axes.plot(100 * confidence, 100 * accuracy, color=colour)[0]

    return _chart(runs, 'confidence (%)', 'accuracy (%)', draw)


def against_setting(runs: Sequence[Summary], setting: str) -> Figure | None:
    def draw(axes: Axes, run: Summary, colour: str) -> object:
        if setting not in run.sweeps:
            return None
        in_use, scores = run.sweeps[setting]
        axes.plot(in_use, scores[in_use], 'o', color=colour)
        return axes.plot(list(scores), list(scores.values()), color=colour)[0]

    return _chart(runs, setting, 'balanced accuracy (%)', draw)


def embedding(run: Summary) -> Figure | None:
    if run.embedding is None:
        return None
    points, labels = run.embedding
    figure, axes = new_plot('', '')
    axes.set_axis_off()
    shown = list(dict.fromkeys(labels))
    handles = [
        axes.scatter(points[labels == label, 0], points[labels == label, 1], s=10, linewidths=0) for label in shown
    ]
    names = [f'{short(run.classes[label])} ({run.counts[label]})' for label in shown]
    _legend(axes, handles, names, loc='center left', bbox_to_anchor=(1, 0.5), markerscale=2, frameon=False)
    return figure
