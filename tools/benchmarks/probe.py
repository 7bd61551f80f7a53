"""`mmlt train finetune` beside scikit-learn's balanced logistic regression, on the same backbone and splits."""

import argparse
import csv
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from fashion import cut_fashion_mnist
from mmengine.config import Config
from mmpretrain.registry import MODELS
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold

import mmlt
from mmlt.analysis.model import find_run
from mmlt.analysis.run import Run
from mmlt.commands.host_tools import train
from mmlt.commands.runs import open_run
from mmlt.datasets.files.opening import Options, open_folder, source_of
from mmlt.datasets.labels import labels_of
from mmlt.engine.features import head_inputs, test_settings
from mmlt.engine.finetune_settings import settled
from mmlt.engine.speed import Speed
from mmlt.evaluation.scores import long_tail_scores

Answers = tuple[np.ndarray, np.ndarray, np.ndarray]  # labels, predictions, confidence


def five_folds(data: Path, group: str | None, seed: int, folder: Path) -> Iterator[dict]:
    """The options of ``UserImages`` for each fold, which is written as two tables."""
    found = open_folder(source_of(data, None, group, ()), Options(skip_bad=True))
    images = found.split('train').together([found.split('train'), found.split('test')])
    rows = sorted(zip(images.paths, (found.classes[label] for label in images.labels), images.declared_groups()))
    _, names, groups = map(np.array, zip(*rows))
    splitter = StratifiedGroupKFold(5, shuffle=True, random_state=seed)
    for number, parts in enumerate(splitter.split(names, names, groups if group else np.arange(len(rows)))):
        root = folder / f'fold-{seed}-{number}'
        root.mkdir()
        for split, part in zip(('train', 'test'), parts):
            with (root / f'{split}.csv').open('w', newline='') as file:
                csv.writer(file).writerows([('image', 'class', 'group'), *(rows[row] for row in part)])
        yield dict(data_root=str(root), classes=found.classes, group='group' if group else None)


class Probe:
    """Its features are the network's own pooled output, of whole images."""

    def __init__(self, model_name: str, size: int) -> None:
        cfg = Config.fromfile(mmlt.config_path('finetune'))
        cfg.model.backbone.update(model_name=model_name, size=size)
        cfg = settled(cfg)
        self.model, self.settings = (
            MODELS.build({**cfg.model, 'data_preprocessor': cfg.data_preprocessor}),
            test_settings(cfg),
        )
        self.model.backbone.init_weights()
        Speed().apply(self.model, 'cpu')

    def answers(self, run: Run) -> Answers:
        width = self.model.backbone.network.num_features
        seen, unseen = (
            torch.cat(
                [feats[0][:, :width] for feats in head_inputs(self.model, run.images(split), *self.settings, split)]
            )
            for split in ('train', 'test')
        )
        fitted = LogisticRegression(class_weight='balanced', max_iter=1000).fit(seen, labels_of(run.dataset('train')))
        shares = fitted.predict_proba(unseen)
        return labels_of(run.dataset('test')), fitted.classes_[shares.argmax(1)], shares.max(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data', type=Path, help="your images, or the folder of Fashion-MNIST's .gz files")
    parser.add_argument('--draws', type=int, default=0, help='for data with no split: how often to draw five folds')
    parser.add_argument('--group', help='a column whose rows stay in one fold')
    parser.add_argument('--sizes', type=int, nargs='*', default=[], help='of the probe')
    parser.add_argument('--cfg-options', nargs='*', default=[], help='of finetune')
    args = parser.parse_args()
    scores, probes = defaultdict(list), {}
    with tempfile.TemporaryDirectory() as name:
        folder, data = Path(name), args.data.absolute()
        if (data / 't10k-images-idx3-ubyte.gz').exists():
            data = cut_fashion_mnist(data, folder / 'fashion', largest=180, ratio=50, test_images=100)
        draws = [five_folds(data, args.group, 10 + seed, folder) for seed in range(args.draws)]
        for splits in draws or [iter([dict(data_root=str(data))])]:
            answers: dict[str, list[Answers]] = defaultdict(list)
            for options in splits:
                with tempfile.TemporaryDirectory() as work:
                    train('finetune', ['--work-dir', work], ['log_level=WARNING', *args.cfg_options], options)
                    run = open_run(*find_run(work))
                    backbone, (features, labels) = run.cfg.model.backbone, run.features('test')
                    confidence, guesses = run.view.trained.predict(features)
                    answers[f'finetune, {backbone.size} px'].append(
                        (labels.numpy(), guesses.numpy(), confidence.numpy())
                    )
                    for size in args.sizes:
                        if size not in probes:
                            probes[size] = Probe(backbone.model_name, size)
                        answers[f'probe, {size} px'].append(probes[size].answers(run))
            for method, parts in answers.items():
                truth, guessed, sure = map(np.concatenate, zip(*parts))
                scores[method].append(long_tail_scores(truth, guessed, sure, None))
                if not draws:  # classes come in order and in even numbers, so these are outside the tuning half
                    half = long_tail_scores(truth[1::2], guessed[1::2], sure[1::2], None)
                    scores[f'{method}, every second image'].append(half)
    for method, results in scores.items():
        for key in results[0]:
            values = [result[key] for result in results]
            spread = f' ({min(values):.1f} to {max(values):.1f})' if len(values) > 1 else ''
            print(f'{method}: {key} {np.mean(values):.1f}{spread}')


if __name__ == '__main__':
    main()
