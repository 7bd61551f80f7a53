"""Compare corrections of a finished model's head, and choose one without looking at the test images."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from torch import Tensor

from ..errors import UsageError
from ..evaluation.scores import Estimate, class_accuracy, class_means, long_tail_scores
from ..prior import RULED_OUT, shares, target_offsets
from .corrections import Correction
from .gain import assured_gain
from .linear_view import Linear
from .run import Run

AS_TRAINED = 'as trained'


@dataclass(eq=False)
class Candidate:
    method: str
    setting: str
    head: Linear
    validation: float | None = None
    test: dict[str, float] = field(default_factory=dict)


def target_accuracy(head: Linear, features: Tensor, labels: Tensor, target: np.ndarray) -> float:
    """The accuracy that the images would show if their classes came in the target's shares."""
    by_class = class_accuracy(labels.numpy(), head.predict(features)[1].numpy(), len(target))
    weights = target * ~np.isnan(by_class)
    if not weights.any():
        raise UsageError('The scored images have no class with a target share above 0. Check --target-shares.')
    return float(np.nan_to_num(by_class) @ shares(weights))


def test_scores(run: Run, head: Linear) -> dict[str, float]:
    features, labels = run.features('test')
    confidence, predictions = head.predict(features)
    return long_tail_scores(labels.numpy(), predictions.numpy(), confidence.numpy(), run.counts)


def test_means(run: Run, head: Linear) -> dict[str, Estimate]:
    features, labels = run.features('test')
    return class_means(labels.numpy(), head.predict(features)[1].numpy(), run.counts)


def compare(run: Run, target: np.ndarray, corrections: Sequence[Correction]) -> tuple[list[Candidate], Candidate, str]:
    """Each correction at its own best setting, the one chosen, and how it was chosen."""
    offsets = target_offsets(target) + RULED_OUT * (run.counts == 0)
    corrections = [correction for correction in corrections if correction.applies(run)]

    def candidates_of(correction: Correction, options: Iterable) -> Iterable[Candidate]:
        return (Candidate(correction.name, option[0], option[1].shifted(offsets)) for option in options if option)

    untuned = {part: found for part in corrections for found in candidates_of(part, [part.untuned(run)])}
    as_trained = Candidate(AS_TRAINED, '', run.view.trained)
    default, rule = _by_rule(run, untuned, as_trained, target)
    chosen = default
    if (validation := run.validation) is None:
        shown = [as_trained, *untuned.values()]
        how = f'There is no validation split apart from the test images, so nothing was tuned. By rule: {rule}'
    else:

        def validate(candidate: Candidate) -> float:
            candidate.validation = target_accuracy(candidate.head, *validation, target)
            return candidate.validation

        def options(part: Correction) -> Iterable[Candidate]:
            yield from [untuned[part]] if part in untuned else ()
            yield from candidates_of(part, part.searched(run))

        shown = [as_trained, *(max(options(part), key=validate) for part in corrections)]
        validate(as_trained), validate(default)
        better = _really_better(shown, default, *validation, target)
        how = f'The validation images show no clear gain over the rule: {rule}'
        if better:
            chosen, how = max(better, key=validate), 'Chosen on the validation images.'
    if default not in shown:
        shown.append(default)
    for candidate in shown:
        on_target = target_accuracy(candidate.head, *run.features('test'), target)
        candidate.test = {'target': on_target, **test_scores(run, candidate.head)}
    return shown, chosen, how


def _by_rule(
    run: Run, untuned: dict[Correction, Candidate], as_trained: Candidate, target: np.ndarray
) -> tuple[Candidate, str]:
    for correction, candidate in untuned.items():
        if correction.rule and run.record.prior_left is not None:
            return candidate, correction.rule
    if np.allclose(target, target[0]):
        return as_trained, 'keep the model, as none of these methods has a rule for how it was trained.'
    shifted = Candidate('target shares', '', run.view.trained.shifted(target_offsets(target)))
    return shifted, 'take the model for balanced, and add the log target shares.'


def _really_better(
    candidates: list[Candidate], default: Candidate, features: Tensor, labels: Tensor, target: np.ndarray
) -> list[Candidate]:
    old, *new = (candidate.head.predict(features)[1].numpy() for candidate in (default, *candidates))
    return [part for part, own in zip(candidates, new) if assured_gain(labels.numpy(), own, old, target) > 0]
