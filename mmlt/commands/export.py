"""``mmlt export``."""

from importlib.util import find_spec
from pathlib import Path

from ..analysis.model import find_run
from ..analysis.run import Run
from ..errors import UsageError
from ..text import printable
from .runs import open_model


def export(source: str, checkpoint: str | None, out: str) -> None:
    file = Path(out).expanduser()
    if file.suffix.lower() != '.onnx' or file.is_dir():
        raise UsageError(f'--out must name an .onnx file, not {out}')
    if not all(map(find_spec, ('onnx', 'onnxruntime', 'onnxscript'))):
        raise UsageError('Exporting needs more packages. Run `pip install onnx onnxruntime onnxscript`.')
    from ..analysis.onnx_file import write_onnx

    plain = dict(precision='fp32', channels_last=False, cuda_graphs=False, compile=False)
    resizing, difference = write_onnx(Run(open_model(*find_run(source, checkpoint), speed=plain)), file)
    print(f"Wrote {printable(out)}. In onnxruntime, its probabilities are within {difference:.0e} of the model's.")
    print(f'Serve it with:\n\n{resizing.serving_lines(out)}')
