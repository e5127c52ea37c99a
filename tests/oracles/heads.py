"""Writes tests/fixtures/heads.json: the heads and Meta Pseudo Labels, from PyTorch in float64.

The equations are taken as they stand, class by class, with every reconstruction formed.
A head's matrices are [class, dimension, width]; LSOP's are the encoder, the transposed decoder
and the middle layer. The backbone is a linear layer, BatchNorm and a leaky ReLU.
"""

import json
from pathlib import Path

import torch
from torch.nn import functional

CLASSES, INPUTS, FEATURES, DIMENSION = 3, 4, 6, 2
LABELS = torch.tensor([0, 1, 2, 2, 0])
HEADS = [
    {"lsop": {"dimension": 2}},
    {"lsop": {"dimension": 2, "layers": "tied", "squared": True}},
    {"lsop": {"dimension": 2, "layers": "middle", "summed": True}},
    {"cappronet": {"dimension": 2}},
    {"cappronet": {"dimension": 2, "inverse": "iterative"}},
    {"cappronet": {"dimension": 2, "columns": 2}},
]
META = {"threshold": 0.37, "warm_up": 1, "student_wait": 0, "average": 0.75, "feedback": 20.0}
RATE, SMOOTHING = 0.125, 0.15


def draw(*shape):
    return torch.randint(-64, 65, shape).double() / 64


def draw_weights(head):
    """The backbone's weights as one list, and then the head's matrices."""
    lsop, capsule = head.get("lsop"), head.get("cappronet")
    if lsop:
        count = {"tied": 1, "untied": 2, "middle": 3}[lsop.get("layers", "untied")]
        widths = [FEATURES, FEATURES, DIMENSION][:count]
    else:
        widths = [FEATURES // capsule.get("columns", 1)]
    matrices = [draw(CLASSES, DIMENSION, width) for width in widths]
    return [each.requires_grad_() for each in [draw((INPUTS + 3) * FEATURES), *matrices]]


def backbone(weights, x):
    matrix, bias, scale, shift = weights.view(-1, FEATURES).split([INPUTS, 1, 1, 1])
    normed = functional.batch_norm(x @ matrix + bias, None, None, scale[0], shift[0], True)
    return functional.leaky_relu(normed, 0.1)


def forward(head, weights, x):
    """The logits, and each class's reconstruction term."""
    f, logits, terms = backbone(weights[0], x), [], []
    for matrices in zip(*weights[1:], strict=True):
        if lsop := head.get("lsop"):
            code = f @ matrices[0].T
            code = code @ matrices[2].T if len(matrices) == 3 else code
            error = f - code @ matrices[min(1, len(matrices) - 1)]
            logits.append(-(error.norm(dim=1) ** (2 if lsop.get("squared") else 1)))
            terms.append(0.1 * (error**2).sum(1) / (1 if lsop.get("summed") else FEATURES))
        else:
            w = matrices[0]
            projection = w.T @ torch.linalg.inv(w @ w.T + 1e-4 * torch.eye(DIMENSION)) @ w
            columns = f.view(len(f), -1, w.shape[1])
            logits.append((columns @ projection * columns).sum((1, 2)).sqrt())
            terms.append(torch.zeros(len(f)))
    return torch.stack(logits, 1), torch.stack(terms, 1)


def loss(logits, terms, labels, smoothing=0.0):
    own = terms[torch.arange(len(labels)), labels]
    return functional.cross_entropy(logits, labels, label_smoothing=smoothing) + own.mean()


def flat(tensors):
    return [each.flatten().tolist() for each in tensors]


def head_record(head, x):
    weights = draw_weights(head)
    value = loss(*forward(head, weights, x), LABELS)
    gradients = flat(torch.autograd.grad(value, weights))
    return {"head": head, "weights": flat(weights), "loss": value.item(), "gradients": gradients}


def descend(weights, value, rate):
    gradients = torch.autograd.grad(value, weights)
    return [
        (w - rate * g).detach().requires_grad_() for w, g in zip(weights, gradients, strict=True)
    ]


def meta_record(head, x, weak, strong):
    """Three steps of plain SGD. The student's rate rises over one step and then falls."""
    teacher, student = draw_weights(head), draw_weights(head)
    start, average, n = flat(teacher + student), student, len(x)
    for factor in [0.0, 1.0, 0.5]:
        logits, terms = forward(head, teacher, torch.cat([x, weak, strong]))
        on_weak, on_strong = logits[n:].chunk(2)
        soft = (on_weak.detach() / 0.7).softmax(1)
        confidence, hard = soft.max(1)
        mask = confidence >= META["threshold"]
        unlabelled = (mask * functional.cross_entropy(on_strong, soft, reduction="none")).mean()
        uda = loss(logits[:n], terms[:n], LABELS, SMOOTHING) + 8 * unlabelled

        logits, terms = forward(head, student, torch.cat([x, strong]))
        old = functional.cross_entropy(logits[:n], LABELS).detach()
        student = descend(student, loss(logits[n:], terms[n:], hard, SMOOTHING), factor * RATE)
        average = [0.75 * a + 0.25 * s for a, s in zip(average, student, strict=True)]
        new = functional.cross_entropy(forward(head, student, x)[0], LABELS).detach()
        own = functional.cross_entropy(on_strong, on_strong.argmax(1))
        teacher = descend(teacher, uda + META["feedback"] * (new - old) * own, RATE)
        if factor == 0:
            assert 0 < mask.sum() < len(mask), "the threshold should matter"
    return {"head": head, "params": META, "start": start, "end": flat(teacher + student + average)}


torch.manual_seed(1)
x, weak, strong = draw(len(LABELS), INPUTS), draw(10, INPUTS), draw(10, INPUTS)
fixture = {
    "inputs": x.tolist(),
    "weak": weak.tolist(),
    "strong": strong.tolist(),
    "labels": LABELS.tolist(),
    "heads": [head_record(head, x) for head in HEADS],
    "meta": meta_record(HEADS[0], x, weak, strong),
}
(Path(__file__).parents[1] / "fixtures" / "heads.json").write_text(json.dumps(fixture) + "\n")
