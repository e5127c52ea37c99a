"""Times training steps and inference in PyTorch and ONNX Runtime, for benches/compare.

Prints `case,implementation,ms,peak_mb`. Each measurement runs in a process of its own,
since malloc reads its settings at start-up and peak memory never falls.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import onnxruntime
import torch
import torch._inductor.config  # Loaded up front, so that it is not counted as a model's memory.
from torch import Tensor, nn
from torch.fx.experimental.optimization import fuse
from torch.nn import functional

from features import peak_mb
from models import MODELS, Model

Step = Callable[[], object]

WARM_UP_STEPS = 3

# glibc keeps freed memory instead of returning it, which spares PyTorch its page faults.
TUNED_MALLOC = {
    "MALLOC_MMAP_THRESHOLD_": str(1 << 30),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 32),
    "MALLOC_TOP_PAD_": str(1 << 28),
}


@dataclass(frozen=True)
class Case:
    model: Model
    batch: int
    training: bool


@dataclass(frozen=True)
class Variant:
    """One way to run a case. `mode` is torch.compile's, or None for eager."""

    devices: tuple[str, ...]
    mode: str | None = None
    onnx: bool = False
    tuned_malloc: bool = False
    tf32: bool = False

    def runs(self, case: Case, device: str) -> bool:
        return device in self.devices and not (self.onnx and case.training)


CASES = {
    f"{task}-{name}": Case(model, batch or model.batch, task == "train")
    for task, batch in [("train", None), ("infer1", 1), ("infer256", 256)]
    for name, model in MODELS.items()
}

VARIANTS = {
    "torch-eager": Variant(("cpu", "cuda")),
    "torch-eager-malloc": Variant(("cpu",), tuned_malloc=True),
    "torch-eager-tf32": Variant(("cuda",), tf32=True),
    "torch-compile": Variant(("cpu", "cuda"), "default"),
    "torch-compile-malloc": Variant(("cpu",), "default", tuned_malloc=True),
    "torch-compile-graphs": Variant(("cuda",), "reduce-overhead"),
    "torch-compile-graphs-tf32": Variant(("cuda",), "reduce-overhead", tf32=True),
    "onnxruntime": Variant(("cpu",), onnx=True),
}


def inputs(case: Case, device: str) -> Tensor:
    x = torch.randn(case.batch, *case.model.shape, device=device)
    return x.to(memory_format=torch.channels_last) if x.dim() == 4 else x


def place(network: nn.Module, device: str) -> nn.Module:
    return network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload,no-any-return]


def training_step(case: Case, variant: Variant, device: str) -> Step:
    """Forward, cross-entropy, backward and AdamW on one batch."""
    network = place(case.model.build(), device)
    optimiser = torch.optim.AdamW(network.parameters(), fused=True)
    x = inputs(case, device)
    y = torch.randint(case.model.classes, (case.batch,), device=device)

    def cross_entropy(x: Tensor, y: Tensor) -> Tensor:
        return functional.cross_entropy(network(x), y)

    loss = torch.compile(cross_entropy, mode=variant.mode) if variant.mode else cross_entropy

    def step() -> None:
        torch.autograd.backward(loss(x, y))
        optimiser.step()
        optimiser.zero_grad()

    return step


def inference_step(case: Case, variant: Variant, device: str) -> Step:
    """One forward pass, with each BatchNorm that follows a convolution folded into it."""
    torch.set_grad_enabled(False)
    torch._inductor.config.freezing = True
    network = case.model.build().eval()
    if any(isinstance(layer, nn.BatchNorm2d) for layer in network.modules()):
        network = fuse(network, inplace=True)
    network = place(network, device)
    forward = torch.compile(network, mode=variant.mode) if variant.mode else network
    x = inputs(case, device)
    return lambda: forward(x)


def export(case: Case, path: Path) -> None:
    network = case.model.build().eval()
    torch.onnx.export(network, (inputs(case, "cpu").contiguous(),), path, verbose=False)


def onnx_step(case: Case, path: Path, threads: int) -> Step:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    feed = {session.get_inputs()[0].name: inputs(case, "cpu").contiguous().numpy()}
    return lambda: session.run(None, feed)


def time_steps(step: Step, device: str, steps: int, seconds: float) -> list[float]:
    """The seconds that each step took, over at least `steps` steps and `seconds` seconds."""
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < steps or time.perf_counter() < deadline:
        start = time.perf_counter()
        step()
        if device == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return times


def measure(args: argparse.Namespace) -> None:
    """Times one variant on one case in this process, and prints its line."""
    (case_name,), (variant_name,) = args.cases, args.variants
    case, variant = CASES[case_name], VARIANTS[variant_name]
    torch.manual_seed(0)
    # A network soon memorises its one batch, and denormal gradients would then slow it down.
    torch.set_flush_denormal(True)
    torch.set_num_threads(args.threads)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = variant.tf32

    before = peak_mb()
    if variant.onnx:
        step = onnx_step(case, args.worker / "model.onnx", args.threads)
    else:
        step = (training_step if case.training else inference_step)(case, variant, args.device)
    time_steps(step, args.device, WARM_UP_STEPS, 0)
    ms = 1000 * statistics.median(time_steps(step, args.device, args.steps, args.seconds))
    memory = "" if variant.tuned_malloc else f"{peak_mb() - before:.1f}"
    print(f"{case_name},{variant_name},{ms:.4f},{memory}")


def worker_environment(variant: Variant) -> dict[str, str]:
    cache = Path.home() / ".cache" / "sublearn-peers"
    inherited = {name: value for name, value in os.environ.items() if name not in TUNED_MALLOC}
    malloc = TUNED_MALLOC if variant.tuned_malloc else {}
    return {"TORCHINDUCTOR_CACHE_DIR": str(cache)} | inherited | malloc


def run_worker(case: str, variant: str, args: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        if VARIANTS[variant].onnx:
            export(CASES[case], Path(folder) / "model.onnx")
        command = [sys.executable, __file__, case, f"--variants={variant}", f"--worker={folder}"]
        command += [
            f"--{name}={vars(args)[name]}" for name in ("threads", "device", "steps", "seconds")
        ]
        if subprocess.run(command, env=worker_environment(VARIANTS[variant])).returncode:
            sys.exit(f"{variant} failed on {case}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help="default: all")
    parser.add_argument("--list", action="store_true", help="print the cases' names")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument(
        "--variants",
        type=lambda text: text.split(","),
        default=[name for name, variant in VARIANTS.items() if not variant.tf32],
        metavar="A,B",
        help=f"from {', '.join(VARIANTS)} (default: all but TF32)",
    )
    parser.add_argument("--steps", type=int, default=5, help="least steps to time (default: 5)")
    parser.add_argument("--seconds", type=float, default=2, help="least time to fill (default: 2)")
    parser.add_argument("--worker", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    for names, known in [(args.cases, list(CASES)), (args.variants, list(VARIANTS))]:
        if unknown := [name for name in names if name not in known]:
            parser.error(f"{unknown[0]!r} is not one of {', '.join(known)}")
    if min(args.threads, args.steps) < 1:
        parser.error("--threads and --steps must be at least 1")
    if args.device == "cuda" and not torch.cuda.is_available():
        parser.error("PyTorch finds no CUDA device")
    return args


def main() -> None:
    args = parse_arguments()
    if args.list:
        print(*CASES, sep="\n")
    elif args.worker:
        measure(args)
    else:
        for case in args.cases or CASES:
            variants = [v for v in args.variants if VARIANTS[v].runs(CASES[case], args.device)]
            if not variants:
                sys.exit(f"none of {', '.join(args.variants)} runs {case} on {args.device}")
            for variant in variants:
                run_worker(case, variant, args)


if __name__ == "__main__":
    main()
