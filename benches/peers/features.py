"""PixelHop++ and DFT in PyTorch and NumPy, with the outputs of sublearn's default settings.

Prints `case,implementation,ms,peak_mb`, with the memory beyond the input and the output.
Each method has two vectorised forms, both in chunks that fit the cache:

    torch-unfold    patch covariances from the patch matrix, as is customary
    torch-banded    the same from products of image rows, with no patch matrix
    torch-bincount  DFT from a histogram of each column, as is customary
    numpy-compare   DFT from comparisons with each threshold, on a pool of threads
"""

import argparse
import ctypes
import os
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.numpy import load_file
from torch import Tensor
from torch.nn import functional

Array = NDArray[Any]
T = TypeVar("T")

CASES = {
    "pixelhop-cifar10": ("cifar10", 50_000, 10_000),
    "pixelhop-cifar10-tenth": ("cifar10", 5_000, 1_000),
    "pixelhop-fashion-tenth": ("fashion-mnist", 6_000, 1_000),
    "pixelhop-stl10-small": ("stl10", 300, 100),
    "dft-cifar10": ("cifar10", 50_000, 7_000),
    "dft-cifar10-tenth": ("cifar10", 5_000, 7_000),
    "dft-fashion-narrow": ("fashion-mnist", 60_000, 37),
}
KERNEL, EXPAND_ENERGY, KEEP_ENERGY, BINS = 5, 1e-4, 5e-5, 16
CHUNK_PIXELS = 64 * 32 * 32
GROUP_FILTERS, BLOCK_ROWS = 16, 32


def read(name: str, train: bool) -> tuple[Array, Array]:
    """Images as [image, row, column, channel], and their labels."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = Path(os.environ.get("SUBLEARN_DATA") or cache / "sublearn") / name

    def file(name: str, skip: int = 0) -> Array:
        return np.fromfile(folder / name, "u1", offset=skip)

    if name == "cifar10":
        files = [f"data_batch_{n}.bin" for n in range(1, 6)] if train else ["test_batch.bin"]
        rows = np.concatenate([file(each) for each in files]).reshape(-1, 3073)
        return rows[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), rows[:, 0]
    if name == "stl10":
        part = "train" if train else "test"
        images = file(f"{part}_X.bin").reshape(-1, 3, 96, 96).transpose(0, 3, 2, 1)
        return images, file(f"{part}_y.bin") - 1
    part = "train" if train else "t10k"
    images = file(f"{part}-images-idx3-ubyte", 16).reshape(-1, 28, 28, 1)
    return images, file(f"{part}-labels-idx1-ubyte", 8)


def unfolded_products(maps: Tensor) -> Tensor:
    """[channel, tap, tap]: the sum over all patches of each product of two taps."""
    windows = maps.transpose(0, 1).contiguous().unfold(2, KERNEL, 1).unfold(3, KERNEL, 1)
    patches = windows.permute(0, 4, 5, 1, 2, 3).reshape(maps.shape[1], KERNEL**2, -1)
    return patches @ patches.mT


def banded_products(maps: Tensor) -> Tensor:
    """[channel and row, column, rows below and column]: each row times itself and the next four."""
    count, channels, height, width = maps.shape
    rows = maps.new_empty(channels * height + KERNEL - 1, width, count)
    rows[-KERNEL + 1 :] = 0
    rows[: -KERNEL + 1].view(-1, count).copy_(maps.reshape(count, -1).T)
    return rows[: -KERNEL + 1] @ rows.view(-1, count).unfold(0, KERNEL * width, width)


def patch_products(bands: Tensor, height: int, width: int) -> Tensor:
    """From the sum of `banded_products` to that of `unfolded_products`."""
    bands = bands.view(-1, height, width, KERNEL, width)
    products = bands.new_empty(len(bands), KERNEL, KERNEL, KERNEL, KERNEL)
    rows, columns = height - KERNEL + 1, width - KERNEL + 1
    for top in range(KERNEL):
        summed = bands[:, top : top + rows].sum(1).unfold(1, columns, 1).unfold(3, columns, 1)
        blocks = summed.diagonal(0, 4, 5).sum(-1)
        for down in range(KERNEL - top):
            products[:, top, :, top + down] = blocks[:, :, down]
            products[:, top + down, :, top] = blocks[:, :, down].mT
    return products.view(-1, KERNEL**2, KERNEL**2)


def pool(maps: Tensor) -> Tensor:
    """3×3 max-pooling with stride 2 over a border of zeros. This beats `max_pool2d` twofold."""
    for axis in 2, 3:
        lines = maps.movedim(axis, 0)
        if len(lines) % 2:
            lines = functional.pad(maps, (0, axis - 2, 0, 3 - axis)).movedim(axis, 0)
        pooled = torch.maximum(lines[::2], lines[1::2])
        torch.maximum(pooled[1:], lines[1:-1:2], out=pooled[1:])
        pooled[0].clamp_(min=0)
        maps = pooled.movedim(0, axis)
    return maps


@dataclass
class Hop:
    """Filters as a grouped convolution. A parent with many children takes several groups."""

    parents: Tensor
    weights: Tensor
    biases: Tensor
    slots: Tensor
    energies: Tensor
    pooled: bool

    def __call__(self, maps: Tensor) -> Tensor:
        """The maps of every slot, used or not."""
        inputs = maps.index_select(1, self.parents)
        if inputs.shape[2:] == (KERNEL, KERNEL):
            weights = self.weights.view(len(self.parents), -1, KERNEL**2)
            sums = inputs.flatten(2).transpose(0, 1) @ weights.mT
            return (sums.transpose(0, 1).flatten(1) + self.biases)[..., None, None]
        maps = functional.conv2d(inputs, self.weights, self.biases, groups=len(self.parents))
        return pool(maps) if self.pooled else maps


def principal(covariance: Tensor) -> tuple[Tensor, Tensor]:
    variances, vectors = torch.linalg.eigh(covariance)
    kernels = vectors.mT.flip(-2)
    return kernels * kernels.gather(-1, kernels.abs().argmax(-1, True)).sign(), variances.flip(-1)


class PixelHop:
    def __init__(self, images: Tensor, banded: bool) -> None:
        self.chunk = max(CHUNK_PIXELS // max(images[0, ..., 0].numel(), 32 * 32), 1)
        self.hops: list[Hop] = []
        energies = self.fit_colours(images)
        slots = torch.arange(len(energies))
        for hop in 1, 2, 3:
            feeding = energies >= EXPAND_ENERGY
            mean, covariance = self.moments(images, slots[feeding], banded)
            self.hops.append(saab(mean, covariance, slots[feeding], energies[feeding], hop < 3))
            slots, energies = self.hops[-1].slots, self.hops[-1].energies

    def fit_colours(self, images: Tensor) -> Tensor:
        colours = images.shape[3]
        self.colours, self.offsets = torch.full((1, 1), 1 / 255), torch.zeros(1, 1)
        if colours == 1:
            return torch.ones(1)
        total, products = torch.zeros(colours).double(), torch.zeros(colours, colours).double()
        for chunk in images.split(self.chunk):
            pixels = chunk.flatten(1, 2).mT.contiguous().float().sub_(128)
            total += pixels.sum((0, 2))
            products += (pixels @ pixels.mT).sum(0)
        count = images.numel() // colours
        kernels, variances = principal(products - total.outer(total) / count)
        self.colours = (kernels / 255).float()
        self.offsets = (-kernels @ (total / count + 128) / 255).float()[:, None]
        return variances / variances.sum()

    def maps(self, chunk: Tensor) -> list[Tensor]:
        planes = self.colours @ chunk.flatten(1, 2).float().mT + self.offsets
        border = max(32 - chunk.shape[1], 0) // 2
        maps = [planes.unflatten(2, chunk.shape[1:3])]
        maps = [functional.pad(maps[0], [border] * 4)] if border else maps
        for hop in self.hops:
            maps.append(hop(maps[-1]))
        return maps

    def moments(self, images: Tensor, slots: Tensor, banded: bool) -> tuple[Tensor, Tensor]:
        """The mean patch and the patch covariance of each of these slots of the last hop."""
        shift = self.maps(images[: self.chunk])[-1].index_select(1, slots)
        height, width = shift.shape[2:]
        shift = shift.mean((0, 2, 3))[:, None, None]
        banded = banded and height > KERNEL
        total = products = torch.zeros(()).double()
        for chunk in images.split(self.chunk):
            maps = self.maps(chunk)[-1].index_select(1, slots).sub_(shift)
            total = total + maps.sum(0).double()
            more = banded_products(maps) if banded else unfolded_products(maps)
            products = products.add_(more) if products.dim() else more.double()
        products = patch_products(products, height, width) if banded else products
        rows, columns = height - KERNEL + 1, width - KERNEL + 1
        mean = total.unfold(1, rows, 1).unfold(2, columns, 1).mean((3, 4)).flatten(1) / len(images)
        covariance = products / (len(images) * rows * columns) - mean[:, None] * mean[..., None]
        return mean + shift[..., 0], covariance

    def columns(self, images: Tensor) -> list[int]:
        outputs = zip(self.hops[1:], self.maps(images[:1])[2:], strict=True)
        return [len(hop.slots) * maps[0, 0].numel() for hop, maps in outputs]

    def transform(self, images: Tensor) -> Array:
        widths = self.columns(images)
        # NumPy asks for huge pages, and PyTorch does not.
        features = np.empty((len(images), sum(widths)), "f4")
        rows = torch.from_numpy(features).split(self.chunk)
        for chunk, out in zip(images.split(self.chunk), rows, strict=True):
            outputs = zip(self.hops[1:], self.maps(chunk)[2:], out.split(widths, 1), strict=True)
            for hop, maps, part in outputs:
                part.copy_(maps.index_select(1, hop.slots).flatten(1))
        return features


def saab(mean: Tensor, covariance: Tensor, parents: Tensor, energies: Tensor, pooled: bool) -> Hop:
    taps = KERNEL**2
    centre = torch.eye(taps).double() - 1 / taps
    ac, variances = principal(centre @ covariance @ centre)
    kernels = torch.cat([torch.full_like(ac[:, :1], taps**-0.5), ac[:, :-1]], 1)
    variances = torch.cat([covariance.sum((1, 2))[:, None] / taps, variances[:, :-1]], 1)
    biases = -(kernels @ mean[..., None])[..., 0]
    biases[:, 0] = 0
    shares = energies[:, None] * variances / variances.sum(1, keepdim=True)
    kept = shares >= KEEP_ENERGY

    size = GROUP_FILTERS if pooled else 4
    groups = (kept.sum(1) + size - 1) // size
    slots = ((groups.cumsum(0) - groups)[:, None] * size + kept.cumsum(1) - 1)[kept]
    weights = torch.zeros(int(groups.sum()) * size, 1, KERNEL, KERNEL)
    weights[slots] = kernels[kept].float().view(-1, 1, KERNEL, KERNEL)
    offsets = torch.zeros(len(weights)).index_put_((slots,), biases[kept].float())
    return Hop(parents.repeat_interleave(groups), weights, offsets, slots, shares[kept], pooled)


def bincount_counts(table: Array, labels: Array) -> Array:
    """[class, threshold, column]: the number of rows at or under each threshold."""
    values, columns = torch.from_numpy(table), table.shape[1]
    low = values.amin(0)
    width = ((values.amax(0) - low) / BINS).clamp_(min=1e-30)
    first = torch.arange(columns, dtype=torch.int32) * BINS - 1
    counts = torch.zeros(int(labels.max()) + 1, columns * BINS, dtype=torch.int64)
    for label, histogram in enumerate(counts):
        for rows in torch.from_numpy(np.flatnonzero(labels == label)).split((1 << 21) // columns):
            bins = values.index_select(0, rows).sub_(low).div_(width).ceil_().clamp_(1, BINS)
            histogram += bins.int().add_(first).view(-1).bincount(minlength=len(histogram))
    return counts.view(-1, columns, BINS).cumsum(2)[..., :-1].mT.numpy()


def compared_counts(table: Array, labels: Array) -> Array:
    """As `bincount_counts`. Rows go a few at a time, so that their counts fit in bytes."""
    threads = torch.get_num_threads()
    with ThreadPoolExecutor(threads) as workers:
        ranges = list(workers.map(lambda x: (x.min(0), x.max(0)), np.array_split(table, threads)))
        low, high = np.min(ranges, (0, 1)), np.max(ranges, (0, 1))
        thresholds = (low + np.arange(1, BINS)[:, None] * (high - low) / BINS).astype("f4")

        def count(label: int) -> Array:
            rows, counts = np.flatnonzero(labels == label), np.zeros(thresholds.shape, "i4")
            for start in range(0, len(rows), BLOCK_ROWS):
                block = table[rows[start : start + BLOCK_ROWS]]
                counts += (block <= thresholds[:, None]).view("u1").sum(1, dtype="u1")
            return counts

        return np.stack(list(workers.map(count, range(int(labels.max()) + 1))))


def dft(counter: Callable[[Array, Array], Array], table: Array, labels: Array) -> Array:
    left = counter(table, labels)
    right = np.bincount(labels)[:, None, None] - left
    counts = np.arange(len(labels) + 1)
    n_log_n = counts * np.log2(np.maximum(counts, 1))
    losses = sum(n_log_n[side.sum(0)] - n_log_n[side].sum(0) for side in (left, right))
    return np.asarray(np.min(losses, 0) / len(labels))


def peak_mb() -> float:
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


@dataclass
class Meter:
    """The time of the measured steps of one run, and the most memory that any of them needed."""

    seconds: float = 0
    peak_mb: float = 0

    def measure(self, output_values: int, step: Callable[[], T]) -> T:
        np.ones(output_values, "f4")  # See `Meter::measure` in features.rs.
        Path("/proc/self/clear_refs").write_text("5")
        before, start = peak_mb(), time.perf_counter()
        result = step()
        self.seconds += time.perf_counter() - start
        self.peak_mb = max(self.peak_mb, peak_mb() - before - output_values / (1 << 18))
        return result


def run_pixelhop(images: Tensor, train: int, banded: bool, meter: Meter) -> Array:
    hops = meter.measure(0, lambda: PixelHop(images[:train], banded))
    size = len(images) * sum(hops.columns(images))
    return meter.measure(size, lambda: hops.transform(images))[-32:].copy()


def implementations(case: str) -> dict[str, Callable[[Meter], Array]]:
    """Each gives the last 32 rows of features, or the losses."""
    name, rows, more = CASES[case]
    images, labels = (each[:rows] for each in read(name, train=True))
    if case.startswith("pixelhop"):
        both = np.concatenate([images, read(name, train=False)[0][:more]])
        run = partial(run_pixelhop, torch.from_numpy(both).contiguous(), rows)
        return {"torch-unfold": partial(run, False), "torch-banded": partial(run, True)}
    pixels, at = images.reshape(rows, -1), np.arange(more)
    size = pixels.shape[1]
    table = pixels.take((at * 7 + at // size * 211 + 13) % size, 1) * np.float32(-0.375)
    table += pixels.take(at * 101 % size, 1)
    return {
        "torch-bincount": lambda meter: meter.measure(
            0, lambda: dft(bincount_counts, table, labels)
        ),
        "numpy-compare": lambda meter: meter.measure(
            0, lambda: dft(compared_counts, table, labels)
        ),
    }


def check(name: str, result: Array, dump: Path) -> None:
    """Fails unless `result` is within 1% of the spread of each of sublearn's columns."""
    ours = load_file(dump)["values"]
    if ours.size != result.size:
        sys.exit(f"{name}: {result.size} values, but sublearn has {ours.size}")
    ours = ours.reshape(result.shape)
    errors = np.abs(result - ours) / ours.std(0)
    summary = (
        f"{name}: differs by {np.median(errors):.1e} of a deviation, at most {errors.max():.1e}"
    )
    print(summary, result.shape, file=sys.stderr)
    if not errors.max() < 0.01:
        sys.exit(1)


def keep_freed_memory() -> None:
    """Sets glibc's M_TRIM_THRESHOLD and M_MMAP_THRESHOLD, so that temporaries are reused."""
    ctypes.CDLL(None).mallopt(-1, 1 << 30)
    ctypes.CDLL(None).mallopt(-3, 1 << 25)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", metavar="CASE")
    parser.add_argument("--list", action="store_true")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--check", type=Path, metavar="DIR", help="what features.rs dumped")
    args = parser.parse_args()
    if unknown := set(args.cases) - set(CASES):
        parser.error(f"no case is called {unknown.pop()}; see --list")
    if args.list:
        print(*CASES, sep="\n")
    torch.set_num_threads(args.threads)
    keep_freed_memory()
    for case in args.cases:
        for name, run in implementations(case).items():
            meters: list[Meter] = []
            while len(meters) < 5 and sum(meter.seconds for meter in meters) < 3:
                meters.append(Meter())
                result = run(meters[-1])
            ms = 1000 * statistics.median_low(meter.seconds for meter in meters)
            print(f"{case},{name},{ms:.2f},{meters[0].peak_mb:.0f}", flush=True)
            if args.check:
                check(name, result, args.check / f"{case}.safetensors")


if __name__ == "__main__":
    main()
