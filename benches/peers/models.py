"""The benchmarked networks in PyTorch, layer for layer the same as sublearn's."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

Activation = type[nn.ReLU] | type[nn.ReLU6]


def conv(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Conv2d:
    """A padded convolution with no bias."""
    return nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)


def depthwise(channels: int, stride: int = 1, bias: bool = False) -> nn.Conv2d:
    return nn.Conv2d(channels, channels, 3, stride, 1, groups=channels, bias=bias)


def normed(layer: nn.Conv2d, activation: Activation | None = None) -> nn.Sequential:
    """A convolution, then BatchNorm, then the activation if there is one."""
    layers = nn.Sequential(layer, nn.BatchNorm2d(layer.out_channels))
    return layers.append(activation(inplace=True)) if activation else layers


def preactivation(channels: int) -> nn.Sequential:
    return nn.Sequential(nn.BatchNorm2d(channels), nn.ReLU(inplace=True))


def mlp(*widths: int) -> nn.Sequential:
    """Linear layers with ReLU between them."""
    layers = nn.Sequential(nn.Linear(widths[0], widths[1]))
    for inputs, outputs in zip(widths[1:], widths[2:], strict=False):
        layers.extend([nn.ReLU(inplace=True), nn.Linear(inputs, outputs)])
    return layers


def head(*widths: int) -> nn.Sequential:
    """A global mean-pool, then `mlp`."""
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), mlp(*widths))


class Residual(nn.Module):
    def __init__(self, body: nn.Module, shortcut: nn.Module | None = None) -> None:
        super().__init__()
        self.body = body
        self.shortcut = nn.Identity() if shortcut is None else shortcut

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.body(x)
        y += self.shortcut(x)
        return y


class SqueezeExcite(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gate = head(channels, channels // 16, channels)

    def forward(self, x: Tensor) -> Tensor:
        return x * torch.sigmoid(self.gate(x))[:, :, None, None]


def slab_block(channels: int) -> nn.Module:
    hidden = 6 * channels
    return Residual(
        nn.Sequential(
            normed(conv(channels, hidden, 1), nn.ReLU6),
            normed(depthwise(hidden), nn.ReLU6),
            SqueezeExcite(hidden),
            normed(conv(hidden, channels, 1)),
        )
    )


def slab_written() -> nn.Module:
    """Two SLAB blocks as the paper's text describes them, on 16 Saab channels."""
    return nn.Sequential(normed(conv(16, 64, 1)), slab_block(64), slab_block(64), head(64, 10))


def inverted_residuals(
    inputs: int, stages: list[tuple[int, int, int, int]], bias: bool
) -> nn.Sequential:
    """MobileNetV2 stages, each given as (expansion, outputs, blocks, first stride)."""
    layers = nn.Sequential()
    for expansion, outputs, blocks, first_stride in stages:
        for stride in [first_stride] + [1] * (blocks - 1):
            hidden = expansion * inputs
            body = nn.Sequential(
                normed(nn.Conv2d(inputs, hidden, 1, bias=bias), nn.ReLU6),
                normed(depthwise(hidden, stride, bias), nn.ReLU6),
                normed(nn.Conv2d(hidden, outputs, 1, bias=bias)),
            )
            layers.append(Residual(body) if stride == 1 and inputs == outputs else body)
            inputs = outputs
    return layers


def slab_trunk(colours: int, stem: int, widths: list[int], expansion: int) -> nn.Module:
    """The trunk that the SLM/SP paper's sizes count, with one two-layer leaf."""
    stages = [(expansion, width, n, 2) for width, n in zip(widths, [2, 2, 2, 1], strict=True)]
    return nn.Sequential(
        normed(conv(colours, stem, 3, 2), nn.ReLU6),
        normed(depthwise(stem), nn.ReLU6),
        normed(conv(stem, 16, 1)),
        inverted_residuals(16, stages, bias=False),
        head(widths[-1], widths[-1] // 2 + 1, 10),
    )


def mobilenetv2() -> nn.Module:
    """The CIFAR-100 variant: a padded 1x1 stem, so 34x34 maps, and biases throughout."""
    stages = [
        (1, 16, 1, 1),
        (6, 24, 2, 2),
        (6, 32, 3, 2),
        (6, 64, 4, 2),
        (6, 96, 3, 1),
        (6, 160, 3, 1),
        (6, 320, 1, 1),
    ]
    return nn.Sequential(
        normed(nn.Conv2d(3, 32, 1, padding=1), nn.ReLU6),
        inverted_residuals(32, stages, bias=True),
        normed(nn.Conv2d(320, 1280, 1), nn.ReLU6),
        head(1280, 100),
    )


def lenet5() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 6, 5),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(2),
        nn.Conv2d(6, 16, 5),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(2),
        nn.Flatten(),
        mlp(400, 120, 84, 10),
    )


class SoftTree(nn.Module):
    """GL-3 as a full tree. Node n has children 2n + 1 and 2n + 2; the leaves come last."""

    def __init__(self, depth: int) -> None:
        super().__init__()
        self.routers = nn.ModuleList(mlp(512, 512, 256, 1) for _ in range(2**depth - 1))
        self.leaves = nn.ModuleList(nn.Linear(512, 10) for _ in range(2**depth))

    def forward(self, x: Tensor) -> Tensor:
        return self.mixture(x) if self.training else self.single_path(x, 0)

    def mixture(self, x: Tensor) -> Tensor:
        """Log-probabilities of the mixture: their cross-entropy is the mixture loss."""
        reach = [x.new_zeros(x.shape[0], 1)]
        for node, router in enumerate(self.routers):
            gate = router(x)
            reach += [reach[node] + functional.logsigmoid(side) for side in (gate, -gate)]
        leaves = zip(reach[len(self.routers) :], self.leaves, strict=True)
        return torch.stack([path + leaf(x).log_softmax(1) for path, leaf in leaves]).logsumexp(0)

    def single_path(self, x: Tensor, node: int) -> Tensor:
        """The logits of each row's own leaf. A node computes only the rows that reach it."""
        if node >= len(self.routers):
            logits: Tensor = self.leaves[node - len(self.routers)](x)
            return logits
        left = self.routers[node](x)[:, 0] >= 0
        logits = x.new_zeros(x.shape[0], 10)
        for child, goes in enumerate([left, ~left], start=2 * node + 1):
            rows = goes.nonzero()[:, 0]
            # An exported graph cannot branch on its data, so it runs empty subtrees too.
            if torch.compiler.is_exporting() or len(rows) > 0:
                logits[rows] = self.single_path(x.index_select(0, rows), child)
        return logits


class PaddedShortcut(nn.Module):
    """Takes every second pixel and doubles the channels with zeros."""

    def forward(self, x: Tensor) -> Tensor:
        return functional.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, 0, x.shape[1]))


def basic_blocks(
    widths: list[int], blocks: int, downsample: Callable[[int, int], nn.Module]
) -> nn.Sequential:
    """ResNet stages. Each but the first halves the map, with `downsample` as its shortcut."""
    layers = nn.Sequential()
    inputs = widths[0]
    for outputs in [width for width in widths for _ in range(blocks)]:
        stride = 1 if inputs == outputs else 2
        body = nn.Sequential(
            normed(conv(inputs, outputs, 3, stride), nn.ReLU), normed(conv(outputs, outputs, 3))
        )
        shortcut = None if stride == 1 else downsample(inputs, outputs)
        layers.extend([Residual(body, shortcut), nn.ReLU(inplace=True)])
        inputs = outputs
    return layers


def cifar_resnet(depth: int) -> nn.Module:
    return nn.Sequential(
        normed(conv(3, 16, 3), nn.ReLU),
        basic_blocks([16, 32, 64], (depth - 2) // 6, lambda _, __: PaddedShortcut()),
        head(64, 10),
    )


def resnet18() -> nn.Module:
    """The ImageNet layout, 7x7 stem and max-pool included, with 100 classes."""
    return nn.Sequential(
        normed(conv(3, 64, 7, 2), nn.ReLU),
        nn.MaxPool2d(3, 2, 1),
        basic_blocks([64, 128, 256, 512], 2, lambda i, o: normed(conv(i, o, 1, 2))),
        head(512, 100),
    )


def wide_block(inputs: int, outputs: int, stride: int) -> nn.Module:
    body = nn.Sequential(
        conv(inputs, outputs, 3, stride), preactivation(outputs), conv(outputs, outputs, 3)
    )
    if inputs == outputs:
        return Residual(nn.Sequential(preactivation(inputs), body))
    return nn.Sequential(preactivation(inputs), Residual(body, conv(inputs, outputs, 1, stride)))


def wrn16x8() -> nn.Module:
    layers = nn.Sequential(conv(3, 16, 3))
    for inputs, outputs, stride in [(16, 128, 1), (128, 256, 2), (256, 512, 2)]:
        layers.extend([wide_block(inputs, outputs, stride), wide_block(outputs, outputs, 1)])
    return layers.extend([preactivation(512), head(512, 10)])


class DenseLayer(nn.Module):
    def __init__(self, inputs: int, growth: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            preactivation(inputs),
            normed(conv(inputs, 4 * growth, 1), nn.ReLU),
            conv(4 * growth, growth, 3),
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([x, self.body(x)], 1)


def densenet100() -> nn.Module:
    """DenseNet-BC-100-12."""
    growth, width = 12, 24
    layers = nn.Sequential(conv(3, width, 3))
    for block in range(3):
        layers.extend(DenseLayer(width + growth * n, growth) for n in range(16))
        width += 16 * growth
        layers.append(preactivation(width))
        if block < 2:
            layers.extend([conv(width, width // 2, 1), nn.AvgPool2d(2)])
            width //= 2
    return layers.append(head(width, 10))


def vgg16() -> nn.Module:
    """With no BatchNorm and no dropout, for CIFAR-100."""
    layers = nn.Sequential()
    inputs = 3
    for outputs, convolutions in [(64, 2), (128, 2), (256, 3), (512, 3), (512, 3)]:
        for _ in range(convolutions):
            layers.extend([nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(inplace=True)])
            inputs = outputs
        layers.append(nn.MaxPool2d(2))
    return layers.extend([nn.Flatten(), mlp(512, 4096, 4096, 100)])


@dataclass(frozen=True)
class Model:
    """A network with the shape of one input, its classes, training batch and known size."""

    layers: Callable[[], nn.Module]
    shape: tuple[int, ...]
    classes: int
    batch: int
    parameters: int

    def build(self) -> nn.Module:
        network = self.layers()
        found = sum(parameter.numel() for parameter in network.parameters())
        assert found == self.parameters, f"{found} parameters, expected {self.parameters}"
        return network


CIFAR = (3, 32, 32)
slab_tiny = partial(slab_trunk, 1, 8, [8, 16, 24, 40], 2)
slab_small = partial(slab_trunk, 3, 24, [48, 96, 136, 224], 8)

MODELS = {
    "slab-written": Model(slab_written, (16, 28, 28), 10, 64, 148_026),
    "slab-tiny": Model(slab_tiny, (1, 28, 28), 10, 256, 12_608 + 1_081),
    "slab-small": Model(slab_small, CIFAR, 10, 256, 1_176_448 + 26_565),
    "mobilenetv2": Model(mobilenetv2, CIFAR, 100, 64, 2_369_380),
    "lenet5": Model(lenet5, (1, 32, 32), 10, 256, 61_706),
    "gl3": Model(partial(SoftTree, 2), (512,), 10, 256, 3 * 394_241 + 4 * 5_130),
    "resnet20": Model(partial(cifar_resnet, 20), CIFAR, 10, 64, 269_722),
    "resnet110": Model(partial(cifar_resnet, 110), CIFAR, 10, 64, 1_727_962),
    "densenet100": Model(densenet100, CIFAR, 10, 64, 769_162),
    "wrn16x8": Model(wrn16x8, CIFAR, 10, 64, 10_961_370),
    "vgg16": Model(vgg16, CIFAR, 100, 64, 34_006_948),
    "resnet18": Model(resnet18, CIFAR, 100, 64, 11_227_812),
}
