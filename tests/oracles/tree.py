"""Writes tests/fixtures/tree.json: a soft tree's outputs and gradients, from PyTorch in float64.

    root: edge 5 -> 4 with ReLU, router 4 -> 3 -> 1
      left:  leaf 4 -> 3
      right: router 4 -> 3 -> 1
        right_left, right_right: leaves 4 -> 3

A router's sigmoid is the probability of going left. A network's weights, and its gradients,
are one flat list: for each layer its [inputs, outputs] matrix row by row, then its bias.
Losses are means over the samples. Inputs and weights are multiples of 1/64, exact in f32.
"""

import json
from itertools import pairwise
from pathlib import Path

import torch

WIDTHS = {
    "root_edge": [5, 4],
    "root_router": [4, 3, 1],
    "left_leaf": [4, 3],
    "right_router": [4, 3, 1],
    "right_left_leaf": [4, 3],
    "right_right_leaf": [4, 3],
}
LEAVES = ["left_leaf", "right_left_leaf", "right_right_leaf"]
LABELS = [0, 1, 2, 2, 0, 1, 0]
SEED = 356  # Passes the assertions below, and leaves no gradient at zero.


def draw(*shape):
    return torch.randint(-64, 65, shape).double() / 64


def draw_network(widths):
    count = sum((inputs + 1) * outputs for inputs, outputs in pairwise(widths))
    return draw(count).requires_grad_()


def relu(x):
    assert x.abs().min() > 1e-3, "the gradient at a kink is a matter of convention"
    return x.relu()


def apply(weights, name, x):
    """The linear layers of one network, with ReLU between them."""
    rest = weights[name]
    for layer, (inputs, outputs) in enumerate(pairwise(WIDTHS[name])):
        matrix, bias = rest[: inputs * outputs], rest[inputs * outputs :][:outputs]
        x = (relu(x) if layer else x) @ matrix.view(inputs, outputs) + bias
        rest = rest[(inputs + 1) * outputs :]
    return x


def path_probabilities(root, right):
    """Each leaf's product of branch probabilities, [samples, leaves]."""
    return torch.cat([root, (1 - root) * right, (1 - root) * (1 - right)], 1)


def loss_record(loss, weights):
    gradients = torch.autograd.grad(loss, list(weights.values()), retain_graph=True)
    return {
        "loss": loss.item(),
        "gradients": {name: g.tolist() for name, g in zip(weights, gradients, strict=True)},
    }


def fixture(seed):
    torch.manual_seed(seed)
    weights = {name: draw_network(widths) for name, widths in WIDTHS.items()}
    x = 2 * draw(len(LABELS), 5)
    samples = torch.arange(len(LABELS))

    hidden = relu(apply(weights, "root_edge", x))
    root = apply(weights, "root_router", hidden).sigmoid()
    right = apply(weights, "right_router", hidden).sigmoid()
    leaves = torch.stack([apply(weights, name, hidden).softmax(1) for name in LEAVES], 1)
    reach = path_probabilities(root, right)
    of_label = leaves[samples, :, LABELS]

    chosen = path_probabilities(root.round(), right.round()).argmax(1)
    assert len(chosen.unique()) == len(LEAVES), "every leaf should be reached"
    assert (chosen != reach.argmax(1)).any(), "the greedy path should not always be the likeliest"
    assert (torch.cat([root, right]) - 0.5).abs().min() > 1e-3, "rounding must not flip a branch"

    return {
        "inputs": x.tolist(),
        "labels": LABELS,
        "widths": WIDTHS,
        "weights": {name: values.tolist() for name, values in weights.items()},
        "mixture": loss_record(-(reach * of_label).sum(1).log().mean(), weights),
        "expected_cross_entropy": loss_record(-(reach * of_label.log()).sum(1).mean(), weights),
        "reach": reach.tolist(),
        "full_path": (reach[:, :, None] * leaves).sum(1).tolist(),
        "single_path": leaves[samples, chosen].tolist(),
        "single_path_leaf": chosen.tolist(),
    }


if __name__ == "__main__":
    path = Path(__file__).resolve().parents[1] / "fixtures" / "tree.json"
    path.write_text(json.dumps(fixture(SEED)) + "\n")
