"""A finished model as one ONNX file, from 8-bit RGB to probabilities."""

import json
import logging
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from torch import Tensor, nn

from ..engine.checkpoint_files import replacing
from ..errors import UsageError
from .photos import Photos
from .resizing import Resizing
from .run import Run

_TOLERANCE = 2e-3
_GREY_FROM_RGB = (0.299, 0.587, 0.114)


class _Served(nn.Module):
    def __init__(self, network: Any, photos: Photos) -> None:
        super().__init__()
        self.network, self._is_grey, self._takes_rgb = network, photos.loader.grey, photos.takes_rgb

    def forward(self, image: Tensor) -> Tensor:
        pixels = image.permute(0, 3, 1, 2).float()
        if self._is_grey:
            pixels = (pixels * torch.tensor(_GREY_FROM_RGB).view(3, 1, 1)).sum(dim=1, keepdim=True).round()
        elif not self._takes_rgb:
            pixels = pixels.flip(1)
        return self.network(self.network.data_preprocessor({'inputs': pixels})['inputs']).softmax(dim=1)


def write_onnx(run: Run, file: Path) -> tuple[Resizing, float]:
    """Also gives the largest difference between the file's probabilities and the model's."""
    photos = Photos(run)
    resizing = Resizing(photos.steps)
    random, (width, height) = np.random.default_rng(0), resizing.size
    # Noise over a colour: noise alone is much the same image each time.
    images = (random.integers(192, size=(3, 1, 1, 3)) + random.integers(64, size=(3, height, width, 3))).astype(
        np.uint8
    )
    run.model.network.cpu()
    unresized = photos.pipeline_with([])
    features = torch.cat(list(run.model.feature_batches(list(map(photos.of_pixels, images)), '', unresized)))
    expected = run.view.trained.logits(features).softmax(dim=1).numpy()

    logging.getLogger('torch.onnx').setLevel(logging.ERROR)
    try:
        program = torch.onnx.export(
            _Served(run.model.network, photos).eval(),
            (torch.from_numpy(images[:2]),),
            input_names=['image'],
            output_names=['probabilities'],
            dynamic_shapes={'image': {0: torch.export.Dim('N')}},
            dynamo=True,
            verbose=False,
        )
    except torch.onnx.OnnxExporterError as error:
        reason = str(error.__cause__ or error).partition('\n')[0][:200]
        raise UsageError(f'torch cannot export this network ({reason}). Use mmlt.load to serve it.') from error
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of this machine
    described = {'classes': json.dumps(run.classes), 'resize': ' '.join(resizing.words)}
    program.model.metadata_props.update(described, decoding=json.dumps(photos.decoding))

    file.parent.mkdir(parents=True, exist_ok=True)
    with replacing(file) as partial:
        partial.write_bytes(program.model_proto.SerializeToString())
        session = onnxruntime.InferenceSession(str(partial), providers=['CPUExecutionProvider'])
        differences = [np.abs(session.run(None, {'image': images[:n]})[0] - expected[:n]).max() for n in (1, 3)]
        if not np.max(differences) <= _TOLERANCE:
            raise UsageError(
                f"The exported probabilities differ from the model's by {np.max(differences):.2g}, so {file} was not "
                'written. Use mmlt.load to serve it.'
            )
    return resizing, float(max(differences))
