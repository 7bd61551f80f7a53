"""Figures without pyplot, so that no window or global state is involved."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure


def new_plot(x_label: str, y_label: str, width: float = 5.4) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, 3.6), layout='constrained')
    axes = figure.subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[['top', 'right']].set_visible(False)
    axes.grid(alpha=0.25)
    return figure, axes


def distribution_plot(counts: dict[str, np.ndarray]) -> Figure:
    """Each split's class sizes, in the order of the first split's."""
    figure, axes = new_plot('classes, largest first', 'images', width=7)
    order = np.argsort(-next(iter(counts.values())), kind='stable')
    for number, (split, sizes) in enumerate(counts.items()):
        axes.stairs(sizes[order], np.arange(len(order) + 1) + 0.5, label=split, fill=number == 0, alpha=0.8)
    axes.set_yscale('symlog', linthresh=1)
    axes.legend()
    return figure
