"""Has torch trace a network that is more than an MLP."""

import logging
import warnings
from collections.abc import Sequence

import onnx
import torch
from torch import Tensor, nn

from puffer.errors import InvalidValue
from puffer.policy.export.graph import OPSET
from puffer.policy.torch.model import TorchModel
from puffer.util.extras import require_extra

_EXAMPLE_ROWS = 3  # torch would take a batch of 0 or 1 for a constant


class _Step(nn.Module):
    """The network with plain arguments. Those that `names` leaves out have no columns."""

    def __init__(self, network: nn.Module, names: Sequence[str]) -> None:
        super().__init__()
        self.network, self._names = network, names

    def forward(self, values: list[Tensor]) -> tuple[Tensor, ...]:
        empty = torch.zeros(values[0].shape[0], 0)
        inputs = {"features": empty, "state": empty} | dict(zip(self._names, values, strict=True))
        outputs, _, after = self.network(inputs, inputs.pop("state"))
        return (outputs, after) if "state" in self._names else (outputs,)


def traced(model: TorchModel, names: Sequence[str]) -> onnx.ModelProto:
    require_extra("onnxscript", "torch")
    layout = model.encoder.layout() | {"state": ((model.network.state_size,), torch.float32)}
    examples = [torch.zeros(_EXAMPLE_ROWS, *layout[n][0], dtype=layout[n][1]) for n in names]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                _Step(model.network, names).eval(),
                (examples,),
                dynamo=True,
                dynamic_shapes=([{0: torch.export.Dim.DYNAMIC}] * len(names),),
                opset_version=OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        reason = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InvalidValue(f"torch cannot export this policy to ONNX: {reason}") from None
    assert program is not None
    return program.model_proto
