"""What the report shows of one run."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from torch import Tensor

from ...datasets.digests import digest, digests_of
from ...datasets.splits import leak_note
from ...engine.recipe import flattened
from ...evaluation.scores import Estimate, calibration, class_accuracy, class_means, long_tail_scores
from ..corrections import CORRECTIONS
from ..earlier_formats import progress_of
from ..rebalance import target_accuracy
from ..run import Run
from .examples import Example, doubtful_labels, worst_mistakes

_CONFUSIONS = 10
_EMBEDDED_CLASSES = 10
_EMBEDDED_PER_CLASS = 100


@dataclass
class Summary:
    name: str
    checkpoint: str
    classes: tuple[str, ...]
    counts: np.ndarray
    test_images: int
    scores: dict[str, float]
    means: dict[str, Estimate]
    #: By class: test images, and recall, precision and F1 in per cent. NaN where there is nothing to divide by.
    tested: np.ndarray
    accuracy: np.ndarray
    precision: np.ndarray
    f1: np.ndarray
    #: Equal for runs that differ in their seed alone, and for runs that were scored on the same images.
    recipe: str
    seed: object
    test_set: int
    leak_note: str
    mistakes: list[Example]
    doubtful_labels: list[Example]
    norms: np.ndarray | None
    calibration: tuple[np.ndarray, ...]
    confusions: list[tuple[int, int, int, float]]
    curves: dict[str, dict[int, float]]
    #: For a correction that the head has built in: its setting's name, the value in use, and accuracy by value.
    sweeps: dict[str, tuple[float, dict[float, float]]]
    embedding: tuple[np.ndarray, np.ndarray] | None


def summarise(name: str, run: Run) -> Summary:
    features, label_tensor = run.features('test')
    confidence, predictions = (values.numpy() for values in run.view.trained.predict(features))
    labels = label_tensor.numpy()
    tested = np.bincount(labels, minlength=run.num_classes)
    named = tested + np.bincount(predictions, minlength=run.num_classes)
    wrong = labels != predictions
    pairs = Counter(zip(labels[wrong].tolist(), predictions[wrong].tolist()))
    worst = sorted(pairs, key=lambda pair: (-pairs[pair], tested[pair[0]], pair))[:_CONFUSIONS]
    path = Path(run.model.checkpoint_path)
    # A normalised head's own lengths tell more than those that it scores with.
    weight = getattr(run.model.network.head, 'weight', run.view.plain.weight)
    return Summary(
        name=name,
        checkpoint=path.name,
        classes=run.classes,
        counts=run.counts,
        test_images=len(labels),
        scores=long_tail_scores(labels, predictions, confidence, run.counts),
        means=class_means(labels, predictions, run.counts),
        tested=tested,
        accuracy=class_accuracy(labels, predictions, run.num_classes),
        precision=class_accuracy(predictions, labels, run.num_classes),
        f1=200 * np.bincount(labels[~wrong], minlength=run.num_classes) / np.where(named > 0, named, np.nan),
        recipe=_recipe(run),
        seed=(run.model.checkpoint.get('meta') or {}).get('seed'),
        test_set=digest(np.sort(digests_of(run.dataset('test'))).tobytes()),
        leak_note=leak_note(run.dataset('test'), run.record),
        mistakes=worst_mistakes(run),
        doubtful_labels=doubtful_labels(run),
        norms=(weight.norm(dim=1) / weight.norm(dim=1).mean()).cpu().numpy() if weight.ndim == 2 else None,
        calibration=calibration(~wrong, confidence),
        confusions=[
            (true, taken, pairs[true, taken], 100 * pairs[true, taken] / tested[true]) for true, taken in worst
        ],
        curves=read_curves(path.parent),
        sweeps=dict(_sweeps(run)),
        embedding=_embed(features, labels, run.counts),
    )


def _recipe(run: Run) -> str:
    settings = dict(flattened(run.cfg.to_dict(), '', {'seed', 'work_dir', 'load_from', 'resume', 'launcher'}))
    return repr((sorted(settings.items()), progress_of(run.model.checkpoint)))


def _sweeps(run: Run) -> Iterator[tuple[str, tuple[float, dict[float, float]]]]:
    for correction in CORRECTIONS.values():
        if correction.applies(run) and (in_use := correction.in_use(run)) is not None:
            heads = ((value, correction.head(run, value)) for value in sorted({*correction.grid, in_use}))
            scores = {
                value: target_accuracy(head, *run.features('test'), np.ones(run.num_classes)) for value, head in heads
            }
            yield f'{correction.setting} ({correction.name})', (in_use, scores)


def read_curves(work_dir: Path) -> dict[str, dict[int, float]]:
    """Loss and validation accuracy by step. A later start replaces what an earlier one logged from there on."""
    curves: dict[str, dict[int, float]] = {'loss': {}, 'accuracy': {}}
    for path in sorted(work_dir.glob('*/vis_data/scalars.json')):
        # A kill can cut the last line off.
        records = [json.loads(line) for line in path.read_text().splitlines() if line.endswith('}')]
        for kind, keys in (('loss', ['loss']), ('accuracy', ['accuracy/top1', 'lt/top1'])):
            points = {record['step']: record[key] for record in records for key in keys if key in record}
            if points:
                curves[kind] = {step: y for step, y in curves[kind].items() if step < min(points)} | points
    return curves


def _embed(features: Tensor, labels: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """A t-SNE of a few classes, spread from head to tail: more colours could not be told apart."""
    from sklearn.manifold import TSNE

    tested = np.unique(labels)
    ranked = tested[np.argsort(-counts[tested], kind='stable')]
    shown = ranked[np.unique(np.linspace(0, len(ranked) - 1, _EMBEDDED_CLASSES).round().astype(int))]
    rows = np.concatenate([np.flatnonzero(labels == label)[:_EMBEDDED_PER_CLASS] for label in shown])
    points = features.numpy()[rows]
    if len(rows) < 5 or not points.std(axis=0).any():
        return None
    return TSNE(perplexity=min(30, (len(rows) - 1) / 3), random_state=0).fit_transform(points), labels[rows]
