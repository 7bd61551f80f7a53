"""Rank unlabelled images so that labelling them grows the tail fastest."""

import heapq
from collections.abc import Iterable, Iterator

import numpy as np
import torch

from ..datasets.digests import image_digest
from ..prior import shares
from .predictor import Outcome
from .run import Run

_CANDIDATES_A_PICK = 10


def find_rare(run: Run, outcomes: Iterable[Outcome], count: int) -> list[Outcome]:
    """Each pick has the largest expected relative gain, ``Σ_j p_j / n_j``, with earlier picks counted in ``n``.

    ``p`` is for a pile as skewed as the training set. Unknown images, training images and copies are left out.
    """
    offsets, counts = run.offsets_to(shares(run.counts)), torch.tensor(run.counts, dtype=torch.float32).clamp_min(1)

    def chances(outcome: Outcome) -> torch.Tensor:
        assert outcome.logits is not None
        return (outcome.logits + offsets).softmax(0)

    # A row of a batch's logits would keep the whole batch in memory.
    usable = (
        part._replace(logits=part.logits.clone()) for part in outcomes if part.logits is not None and not part.unknown
    )
    best = heapq.nlargest(
        _CANDIDATES_A_PICK * count, _new(run, usable), key=lambda part: float(chances(part) @ (1 / counts))
    )
    best = list({image_digest({'img_path': part.image}): part for part in best}.values())
    if not best:
        return []
    table = torch.stack(list(map(chances, best)))
    picks: list[int] = []
    for _ in range(min(count, len(best))):
        gains = table @ (1 / counts)
        gains[picks] = -1
        picks.append(int(gains.argmax()))
        counts += table[picks[-1]]
    return [best[pick] for pick in picks]


def _new(run: Run, outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
    labelled = set(np.append(run.record.trained, run.record.held_out).tolist())
    return (part for part in outcomes if not labelled or image_digest({'img_path': part.image}) not in labelled)
