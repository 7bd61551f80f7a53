"""Load a checkpoint's weights whole, or not at all. The host only logs what does not fit."""

import re
from collections import OrderedDict

from torch import nn

from ..errors import UsageError

_NETWORK = ('backbone.', 'neck.', 'head.')


def load_weights(model: nn.Module, checkpoint: dict, source: object) -> None:
    stored = checkpoint.get('state_dict', checkpoint)
    state = OrderedDict((key.removeprefix('module.'), value) for key, value in stored.items())
    state._metadata = getattr(stored, '_metadata', None)  # type: ignore[attr-defined]
    try:
        missing, unexpected = model.load_state_dict(state, strict=False)
    except RuntimeError as error:
        faults = [f'has another shape of {name}' for name in re.findall(r'size mismatch for (\S+):', str(error))]
        if not faults:
            raise
    else:
        own = model.state_dict()
        # Whole numbers are counters and index tables, which the network makes itself.
        faults = [f'has no {name}' for name in missing if own[name].is_floating_point()]
        faults += [
            f'also has {name}'
            for name in unexpected
            if name.startswith(_NETWORK) and name in state and state[name].is_floating_point()
        ]
    if faults:
        raise UsageError(
            f'{source} is not of this network: it {faults[0]}. Name the config that it was trained with, '
            'which is in its work folder.'
        )
