"""The peers of benches/classifiers.rs. Prints `case,implementation,ms,peak_mb`.

sklearn         LIBSVM's SVC, on standardised pixels
numpy           the same hard SLM tree, with all of a node's candidates scored at once
torch-*         a head with all classes in one batched operation, and fused AdamW
pillow          the same kinds of augmentation
"""

import argparse
import os
import random
import statistics
import sys
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from PIL import Image, ImageEnhance, ImageOps
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from torch import Tensor
from torch.nn import functional

from features import Array, keep_freed_memory, read
from networks import Step, time_steps

BATCH, BINS, CLASSES, DIMENSION = 64, 16, 10, 8
rng = np.random.default_rng(0)


def svm(train: Array, labels: Array, test: Array) -> Array:
    return np.asarray(SVC(gamma="auto", cache_size=2000).fit(train, labels).predict(test))


def best_cuts(table: Array, labels: Array) -> tuple[Array, Array]:
    """Each column's lowest DFT loss and its threshold, from one histogram of all columns."""
    low, width = table.min(0), np.ptp(table, axis=0) / BINS
    cells = ((table - low) / np.maximum(width, 1e-30)).astype(np.intp)
    np.minimum(cells, BINS - 1, out=cells)
    cells += np.arange(table.shape[1]) * BINS
    cells += labels[:, None] * (table.shape[1] * BINS)
    counts = np.bincount(cells.ravel(), minlength=CLASSES * table.shape[1] * BINS)
    left = counts.reshape(CLASSES, -1, BINS).cumsum(2)
    sizes = np.arange(len(labels) + 1)
    n_log_n = sizes * np.log2(np.maximum(sizes, 1))
    sides = [left[..., :-1], left[..., -1:] - left[..., :-1]]
    losses = np.add(*(n_log_n[side.sum(0)] - n_log_n[side].sum(0) for side in sides))
    return losses.min(1), low + width * (losses.argmin(1) + 1)


def candidates(count: int, dimension: int) -> Array:
    decay = np.exp(-0.2 * np.arange(1, dimension + 1))
    keys = rng.exponential(size=(count, dimension)) / decay
    chosen = keys <= np.partition(keys, 4, axis=1)[:, 4:5]
    bounds = (10 * decay).astype(int)
    vectors = np.r_[np.eye(dimension), rng.integers(-bounds, bounds + 1, chosen.shape) * chosen]
    lengths = np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1)
    return np.asarray(vectors / lengths, "f4")


def slm(train: Array, labels: Array, test: Array, depth: int = 6) -> Array:
    """Grows the tree and routes the test samples down it."""
    predictions = np.full(len(test), np.bincount(labels).argmax())
    if depth == 0 or (labels == labels[0]).all():
        return predictions

    def cuts(columns: int, part: Callable[[slice], Array]) -> Array:
        step = max(16, (1 << 18) // len(labels))  # Chunks that fit the cache.
        chunks = [best_cuts(part(slice(at, at + step)), labels) for at in range(0, columns, step)]
        return np.concatenate(chunks, axis=1)

    best = cuts(train.shape[1], lambda part: train[:, part])[0].argsort()[:32]
    subspace, vectors = train[:, best], candidates(1000, 32)
    losses, thresholds = cuts(len(vectors), lambda part: subspace @ vectors[part].T)
    vector, threshold = vectors[losses.argmin()], thresholds[losses.argmin()]
    above, goes_above = subspace @ vector > threshold, test[:, best] @ vector > threshold
    if 0 < above.sum() < len(above):
        for side, goes in [(above, goes_above), (~above, ~goes_above)]:
            predictions[goes] = slm(train[side], labels[side], test[goes], depth - 1)
    return predictions


def classifier_step(case: str, run: Callable[[Array, Array, Array], Array], count: int) -> Step:
    train, labels = (each[:count] for each in read("fashion-mnist", train=True))
    test, truth = (each[: count // 5] for each in read("fashion-mnist", train=False))
    known, unknown = (each.reshape(len(each), -1).astype("f4") for each in (train, test))

    def step() -> None:
        scaler = StandardScaler().fit(known)
        found = run(scaler.transform(known), labels.astype(np.intp), scaler.transform(unknown))
        print(f"{case}: the peer scores {100 * np.mean(found == truth):.2f}%", file=sys.stderr)

    return step


def lsop(f: Tensor, y: Tensor, encoders: Tensor, decoders: Tensor) -> Tensor:
    z, u = ((each.flatten(0, 1) @ f.T).view(*each.shape[:2], -1) for each in (encoders, decoders))
    squares = ((decoders @ decoders.mT @ z - 2 * u) * z).sum(1).T + (f * f).sum(1, keepdim=True)
    own = squares.gather(1, y[:, None]).mean() / f.shape[1]
    return functional.cross_entropy(-(squares.relu() + 1e-12).sqrt(), y) + 0.1 * own


def cappronet(f: Tensor, y: Tensor, bases: Tensor) -> Tensor:
    z = (bases.flatten(0, 1) @ f.T).view(*bases.shape[:2], -1)
    inverses = torch.linalg.inv(bases @ bases.mT + 1e-4 * torch.eye(DIMENSION))
    return functional.cross_entropy((inverses @ z * z).sum(1).T.sqrt(), y)


def head_step(name: str, classes: int, features: int, compiled: bool) -> Step:
    shape, count = (classes, DIMENSION, features), 2 if name == "lsop" else 1
    weights = [(torch.randn(shape) / features**0.5).requires_grad_() for _ in range(count)]
    optimiser = torch.optim.AdamW(weights, fused=True)
    loss: Callable[..., Tensor] = lsop if name == "lsop" else cappronet
    loss = torch.compile(loss) if compiled else loss
    f, y = torch.rand(BATCH, features), torch.randint(classes, (BATCH,))

    def step() -> None:
        torch.autograd.backward(loss(f, y, *weights))
        optimiser.step()
        optimiser.zero_grad()

    step()
    return step


def augmented(image: Image.Image, strong: bool) -> Image.Image:
    def affine(*matrix: float) -> Image.Image:
        return image.transform(image.size, Image.Transform.AFFINE, matrix, Image.Resampling.BICUBIC)

    x, y = random.randint(-4, 4), random.randint(-4, 4)
    image = ImageOps.mirror(image.crop((x, y, x + 32, y + 32)))
    enhancers = [ImageEnhance.Color, ImageEnhance.Contrast, ImageEnhance.Brightness]
    operations: list[Callable[[], Image.Image]] = [
        lambda: ImageOps.autocontrast(image),
        lambda: ImageOps.equalize(image),
        lambda: ImageOps.posterize(image, 2),
        lambda: ImageEnhance.Sharpness(image).enhance(2.98),
        lambda: image,
        *[lambda: ImageOps.invert(image)] * 2,
        *[lambda: random.choice(enhancers)(image).enhance(2.98)] * 3,
        *[lambda: affine(1, 0.48, 0, 0, 1, 0)] * 5,
    ]
    for _ in range(2 * strong):
        image = random.choice(operations)() if random.random() < 0.5 else image
    if strong:
        image.paste((127, 127, 127), (x + 10, y + 10, x + 22, y + 22))
    return image


def implementations(case: str) -> dict[str, Callable[[], Step]]:
    kind, size = case.split("-")
    if kind in ("svm", "slm"):
        name, run = ("sklearn", svm) if kind == "svm" else ("numpy", slm)
        return {name: partial(classifier_step, case, run, int(size))}
    if kind == "augment":
        images = [Image.fromarray(each) for each in read("cifar10", train=False)[0][:BATCH]]
        return {"pillow": lambda: lambda: [augmented(each, size == "strong") for each in images]}
    classes, features = map(int, size.split("x"))
    head = partial(head_step, kind, classes, features)
    return {"torch-eager": partial(head, False), "torch-compile": partial(head, True)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    torch.set_flush_denormal(True)
    keep_freed_memory()
    for case in args.cases:
        for name, prepare in implementations(case).items():
            print(
                f"{case},{name},{1000 * statistics.median(time_steps(prepare(), 'cpu', 1, 2)):.4f},"
            )


if __name__ == "__main__":
    main()
