"""One self-contained HTML page."""

import base64
import hashlib
import io
import statistics
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import jinja2
import matplotlib
from matplotlib.figure import Figure

from . import charts
from .summary import Summary

# The browser sets the text, so any script shows, and a $ in a name starts no formula.
_STYLE = {'svg.fonttype': 'none', 'text.parse_math': False, 'font.family': 'sans-serif'}


def _data_url(figure: Figure) -> str:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings('ignore', 'Glyph')
        figure.savefig(buffer, format='svg', dpi=150, metadata={'Date': None})
    return f'data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}'


def over_seeds(runs: Sequence[Summary]) -> Iterator[tuple[list[str], dict[str, tuple[float, float]]]]:
    """The names of runs that differ in their seed alone, with the mean and standard deviation of each score."""
    for key in dict.fromkeys((run.recipe, run.test_set) for run in runs):
        group = {run.seed: run for run in runs if (run.recipe, run.test_set) == key}.values()
        if len(group) > 1:
            columns = {name: [run.scores[name] for run in group] for name in next(iter(group)).scores}
            spread = {name: (statistics.mean(values), statistics.stdev(values)) for name, values in columns.items()}
            yield [run.name for run in group], spread


def render(runs: Sequence[Summary]) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters.update(data_url=_data_url, number=lambda value: '–' if value != value else f'{value:.1f}')
    template = environment.from_string(Path(__file__).with_name('page.html').read_text(encoding='utf-8'))
    script = Path(__file__).with_name('sort.js').read_text(encoding='utf-8')
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        panels = [
            (
                'Accuracy against class size',
                'With many classes, the line is the mean of classes of similar size.',
                charts.against_count(runs, lambda run: run.accuracy, 'accuracy (%)'),
            ),
            ('Shot groups', 'Many: over 100 training images. Few: under 20.', charts.shot_groups(runs)),
            *(
                (
                    f'Accuracy against {setting}',
                    'The dot is the value in use. These are test images: choose with mmlt rebalance, not here.',
                    charts.against_setting(runs, setting),
                )
                for setting in dict.fromkeys(setting for run in runs for setting in run.sweeps)
            ),
            (
                'Classifier weight norms',
                'Norms that fall with class size are a sign of bias towards the head.',
                charts.against_count(runs, lambda run: run.norms, 'norm / mean norm'),
            ),
            (
                'Calibration',
                'Below the diagonal is over-confident. Larger dots hold more images.',
                charts.calibration(runs),
            ),
            ('Training loss', 'Different losses are not on one scale.', charts.curve(runs, 'loss', 'step', 'loss')),
            (
                'Accuracy while training',
                'On the validation images, as logged.',
                charts.curve(runs, 'accuracy', 'epoch (or iteration)', 'top-1 (%)'),
            ),
        ]
        return template.render(
            runs=runs,
            panels=panels,
            embedding=charts.embedding,
            seeds=list(over_seeds(runs)),
            test_sets=list(dict.fromkeys(run.test_set for run in runs)),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
