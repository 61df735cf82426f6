"""Run a U-Net in ONNX Runtime. The graph is built here, so a model file holds only numbers."""

from typing import Any

import numpy as np
import onnxruntime
from onnx import NodeProto, TensorProto, helper, numpy_helper

from retina_dask.basics.arrays import Floats
from retina_dask.methods.network.unet import UNet, Weights


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = str(len(self.nodes))
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def convolve(self, x: str, layer: str, stride: int, pad: int) -> str:
        return self.node("Conv", x, layer, f"{layer}.bias", strides=[stride] * 2, pads=[pad] * 4)

    def rectify(self, x: str) -> str:
        return self.node("Relu", x)

    def double(self, x: str) -> str:
        how = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return self.node("Resize", x, "", "twice", mode="nearest", **how)

    def add(self, x: str, y: str) -> str:
        return self.node("Add", x, y)


class Session:
    """A U-Net with its weights, on one thread. Several threads may call it at once."""

    def __init__(self, net: UNet, weights: Weights) -> None:
        graph = _Graph()
        output, pyramid = net.wire(graph, "input")
        means = [graph.node("GlobalAveragePool", level) for level in pyramid]
        constants = {"twice": np.array([1, 1, 2, 2])}
        for layer in net.kernels():
            constants |= {name: weights[name] for name in (layer, f"{layer}.bias")}
        model = helper.make_model(
            helper.make_graph(
                graph.nodes,
                "unet",
                [
                    helper.make_tensor_value_info(
                        "input", TensorProto.FLOAT, [1, net.inputs, "y", "x"]
                    )
                ],
                [
                    helper.make_tensor_value_info(n, TensorProto.FLOAT, None)
                    for n in (output, *means)
                ],
                [numpy_helper.from_array(a.astype(np.float32), n) for n, a in constants.items()],
            ),
            ir_version=8,
            opset_imports=[helper.make_opsetid("", 13)],
        )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )

    def __call__(self, planes: Floats) -> tuple[Floats, Floats]:
        """The (channel, y/2, x/2) output for a (channel, y, x) input, and a summary of it.

        The summary is the mean of each channel of each level on the way down.
        """
        output, *means = self._session.run(None, {"input": planes[None]})
        return output[0], np.concatenate([mean.ravel() for mean in means])
