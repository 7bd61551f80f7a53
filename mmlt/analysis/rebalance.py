"""Compare corrections of a finished model's head, and choose one without looking at the test images."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..errors import UsageError
from ..evaluation.scores import class_accuracy, long_tail_scores
from ..prior import log_offsets, shares
from .linear_view import Linear
from .refit import crt, lws, tau_norm
from .run import Run

ALPHAS = tuple(np.round(np.arange(20) * 0.2, 1).tolist())
_STRENGTHS = tuple(np.round(np.arange(-5, 21) * 0.1, 1).tolist())
_TAUS = tuple(np.round(np.arange(21) * 0.1, 1).tolist())
AS_TRAINED = 'as trained'


@dataclass
class Candidate:
    method: str
    setting: str
    head: Linear
    validation: float | None = None
    test: dict[str, float] = field(default_factory=dict)


def target_accuracy(run: Run, head: Linear, split: str, target: np.ndarray) -> float:
    """The accuracy that the split would show if its classes came in the target's shares."""
    features, labels = run.features(split)
    by_class = class_accuracy(labels.numpy(), head.predict(features)[1].numpy(), run.num_classes)
    weights = target * ~np.isnan(by_class)
    if not weights.any():
        raise UsageError(f'The {split} images have no class with a target share above 0. Check --target-shares.')
    return float(np.nan_to_num(by_class) @ shares(weights))


def test_scores(run: Run, head: Linear) -> dict[str, float]:
    features, labels = run.features('test')
    confidence, predictions = head.predict(features)
    return long_tail_scores(labels.numpy(), predictions.numpy(), confidence.numpy(), run.counts)


def _balanced_heads(run: Run, method: str) -> Iterator[tuple[str, Linear]]:
    """A method's settings to search where there is validation data, and otherwise the one that its rule gives."""
    view, search = run.view, run.has_own_validation

    def sweep(name: str, values: Sequence[float], build: Callable[[float], Linear]) -> Iterator[tuple[str, Linear]]:
        return ((f'{name}={value:.3g}', build(value)) for value in values)

    if method == 'tde' and view.is_tde:
        automatic = run.automatic_alpha
        alphas = [] if automatic is None else [automatic]
        yield from sweep('alpha', [*alphas, *ALPHAS] if search else alphas, view.tde)
    elif method == 'logit-adjustment' and (search or run.prior_left is not None):
        offsets = log_offsets(shares(run.counts) if search or run.prior_left is None else run.prior_left)
        yield from sweep('t', _STRENGTHS if search else [1], lambda t: view.plain.shifted(-t * offsets))
    elif method == 'tau-norm':
        yield from sweep('tau', _TAUS if search else [1], lambda tau: tau_norm(view.plain, tau))
    elif method == 'lws':
        yield '', lws(view.plain, *run.features('train'))
    elif method == 'crt':
        yield '', crt(*run.features('train'), run.num_classes)


def compare(run: Run, target: np.ndarray, methods: Sequence[str]) -> tuple[list[Candidate], Candidate, str]:
    """Each method at its own best setting, the one chosen, and how it was chosen."""
    to_target = np.log(np.maximum(target * len(target), 1e-12))
    families: list[Iterator[Candidate]] = [iter([Candidate(AS_TRAINED, '', run.view.trained)])]

    def family(method: str) -> Iterator[Candidate]:
        return (Candidate(method, setting, head.shifted(to_target)) for setting, head in _balanced_heads(run, method))

    def validate(candidate: Candidate) -> float:
        if run.has_own_validation and candidate.validation is None:
            candidate.validation = target_accuracy(run, candidate.head, 'val', target)
        return candidate.validation or 0

    best = [max(options, key=validate, default=None) for options in [*families, *map(family, methods)]]
    candidates = [candidate for candidate in best if candidate is not None]
    if run.has_own_validation:
        chosen, how = max(candidates, key=validate), 'Chosen on the validation images.'
    else:
        chosen, how = _choose_by_rule(run, candidates, to_target)
    for candidate in candidates:
        on_target = target_accuracy(run, candidate.head, 'test', target)
        candidate.test = {'target': on_target, **test_scores(run, candidate.head)}
    return candidates, chosen, how


def _choose_by_rule(run: Run, candidates: list[Candidate], to_target: np.ndarray) -> tuple[Candidate, str]:
    preface = 'There is no validation split apart from the test images, so nothing was tuned. By rule:'
    rules = {
        'tde': 'automatic alpha, fitted to the class counts.',
        'logit-adjustment': 'subtract the log prior that training left.',
        'lws': 'LWS, which has no setting to tune.',
        'crt': 'cRT, which has no setting to tune.',
    }
    by_method = {candidate.method: candidate for candidate in candidates}
    if run.prior_left is not None:
        for method, rule in rules.items():
            if method in by_method:
                return by_method[method], f'{preface} {rule}'
    if np.allclose(to_target, 0):
        return candidates[0], f'{preface} keep the model, as none of these methods has a rule for how it was trained.'
    candidates.append(Candidate('target shares', '', run.view.trained.shifted(to_target)))
    return candidates[-1], f'{preface} take the model for balanced, and add the log target shares.'
