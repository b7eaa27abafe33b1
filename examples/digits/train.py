"""Trains a small convolutional digit classifier, and writes model.onnx and sample.npy.

It needs scikit-learn and the packages of requirements/models.txt. The data is scikit-learn's copy
of "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak (UCI Machine Learning
Repository): 1,797 images of 8 by 8 pixels, each from 0 to 16.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import numpy_helper, parser
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

FOLDER = Path(__file__).parent

GRAPH = """
<ir_version: 8, opset_import: ["" : 17]>
digits (uint8[batch, 8, 8] pixels) => (int64[batch] digit, float[batch, 10] probabilities) {
    brightest = Constant <value = float {16}> ()
    channel_axis = Constant <value = int64[1] {1}> ()
    levels = Cast <to = 1> (pixels)
    scaled = Div (levels, brightest)
    image = Unsqueeze (scaled, channel_axis)
    conv1 = Conv <pads = [1, 1, 1, 1]> (image, weights1, bias1)
    relu1 = Relu (conv1)
    pool = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (relu1)
    conv2 = Conv (pool, weights2, bias2)
    relu2 = Relu (conv2)
    features = Flatten (relu2)
    scores = Gemm <transB = 1> (features, weights3, bias3)
    probabilities = Softmax (scores)
    digit = ArgMax <axis = 1, keepdims = 0> (scores)
}
"""
WEIGHT_NAMES = ("weights1", "bias1", "weights2", "bias2", "weights3", "bias3")


def as_images(pixels: NDArray[np.uint8]) -> Any:
    return torch.from_numpy(pixels).float().unsqueeze(1) / 16


def train(pixels: NDArray[np.uint8], labels: NDArray[np.int64]) -> Any:
    torch.manual_seed(0)
    network = torch.nn.Sequential(
        torch.nn.Conv2d(1, 12, 3, padding=1),
        torch.nn.ReLU(),
        torch.nn.MaxPool2d(2),
        torch.nn.Conv2d(12, 24, 3),
        torch.nn.ReLU(),
        torch.nn.Flatten(),
        torch.nn.Linear(96, 10),
    )
    images, targets = as_images(pixels), torch.from_numpy(labels)
    optimizer = torch.optim.Adam(network.parameters(), lr=5e-3)
    for _ in range(30):
        for batch in torch.randperm(len(images)).split(64):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(network(images[batch]), targets[batch]).backward()
            optimizer.step()
    return network


def to_onnx(network: Any) -> onnx.ModelProto:
    model = parser.parse_model(GRAPH)
    for node in model.graph.node:
        node.name = node.output[0]
    for name, weights in zip(WEIGHT_NAMES, network.parameters(), strict=True):
        model.graph.initializer.append(numpy_helper.from_array(weights.detach().numpy(), name))
    onnx.checker.check_model(model, full_check=True)
    return model


def main() -> None:
    torch.set_num_threads(1)
    digits = load_digits()
    pixels, held_out, labels, held_out_labels = train_test_split(
        digits.images.astype(np.uint8), digits.target, test_size=0.2, random_state=0
    )
    network = train(pixels, labels)
    right = network(as_images(held_out)).argmax(1).numpy() == held_out_labels
    onnx.save(to_onnx(network), FOLDER / "model.onnx")
    np.save(FOLDER / "sample.npy", np.ascontiguousarray(held_out[:1]))
    print(f"{right.sum()} of {right.size} held-out images are classified right")
    print(f"sample.npy is the first of them, labelled {held_out_labels[0]}")


if __name__ == "__main__":
    main()
