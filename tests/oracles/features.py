"""Write tests/fixtures/features.json: Saab, PixelHop++, DFT and RFT, plainly and in float64."""

import json
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

SHOWN = [0, 20]  # The samples whose outputs are stored: one from each batch of 16.


def principal(centred):
    variances, vectors = np.linalg.eigh(centred.T @ centred / (len(centred) - 1))
    kernels = vectors.T[::-1]
    leading = np.take_along_axis(kernels, np.abs(kernels).argmax(1)[:, None], 1)
    return kernels * np.sign(leading), variances[::-1]


def saab(x):
    """Responses and variances, for x of shape [..., d]."""
    rows = x.reshape(-1, x.shape[-1])
    dc = rows.sum(1) / np.sqrt(rows.shape[1])
    residual = rows - rows.mean(1, keepdims=True)
    residual -= residual.mean(0)
    kernels, variances = principal(residual)
    responses = np.column_stack([dc, residual @ kernels[:-1].T])
    return responses.reshape(x.shape), np.r_[dc.var(ddof=1), variances[:-1]]


def patches(maps, kernel):
    """[n, height, width, channels] to [n, rows, columns, taps], channels last."""
    windows = sliding_window_view(maps, (kernel, kernel), (1, 2)).transpose(0, 1, 2, 4, 5, 3)
    return windows.reshape(*windows.shape[:3], -1)


def pad(maps, rows, columns):
    return np.pad(
        maps,
        [(0, 0), (rows // 2, rows - rows // 2), (columns // 2, columns - columns // 2), (0, 0)],
    )


def pool(maps, pooling, window):
    maps = np.abs(maps) if pooling == "absolute" else maps
    maps, side = (pad(maps, 2, 2), 3) if window == "3x3" else (maps, 2)
    return sliding_window_view(maps, (side, side), (1, 2))[:, ::2, ::2].max((4, 5))


def short(values):
    return [float(f"{value:.7g}") for value in np.ravel(values)]


def saab_case(images, params):
    maps = pad(images, 2 * params["padding"], 2 * params["padding"])
    inputs = np.split(maps, maps.shape[3], 3) if params["channel_wise"] else [maps]
    fits = [saab(patches(part, params["kernel"])) for part in inputs]
    total, keep = sum(variances.sum() for _, variances in fits), params["keep"]
    return {
        "params": params,
        "energies": short([variances[:keep] / total for _, variances in fits]),
        "outputs": short(np.concatenate([y[SHOWN][..., :keep] for y, _ in fits], 3)),
    }


def pixelhop_case(images, params):
    maps = pad(images, *(max(params["pad_to"] - side, 0) for side in images.shape[1:3]))
    nodes = [([], 1.0, maps)]
    if params["colour_pca"]:
        centred = maps - maps.mean((0, 1, 2))
        kernels, variances = principal(centred.reshape(-1, 3))
        nodes = [
            ([c], variances[c] / variances.sum(), centred @ kernels[c, :, None]) for c in range(3)
        ]
    output = []
    for hop in range(1, params["hops"] + 1):
        children = []
        for path, energy, maps in nodes:
            if energy < params["expand_energy"]:
                continue
            y, variances = saab(patches(maps, params["kernel"]))
            y = pool(y, params["pooling"], params["window"]) if hop < params["hops"] else y
            for k, share in enumerate(energy * variances / variances.sum()):
                if share >= params["keep_energy"]:
                    children.append(([*path, k], share, y[..., k : k + 1]))
        nodes = children
        output += nodes if hop in params["outputs"] else []
    return {
        "params": params,
        "paths": [path for path, _, _ in output],
        "energies": short([energy for _, energy, _ in output]),
        "outputs": short(np.hstack([maps[SHOWN].reshape(2, -1) for _, _, maps in output])),
    }


def lowest_losses(table, bins, impurity, y):
    def loss(left):
        return sum(side.mean() * impurity(y[side]) for side in (left, ~left) if side.any())

    steps = np.arange(1, bins)
    return np.array(
        [min(loss(x <= t) for t in x.min() + steps * np.ptp(x) / bins) for x in table.T]
    )


def entropy(labels):
    shares = np.unique(labels, return_counts=True)[1] / len(labels)
    return -(shares * np.log2(shares)).sum()


rng = np.random.default_rng(0)
noise = rng.normal(size=(21, 15, 16, 3)) @ [[1, 0.8, 0.3], [0, 0.5, 0.6], [0.2, -0.3, 0.5]]
texture = noise + 0.7 * np.roll(noise, 1, 2) + 0.4 * np.roll(noise, (1, 2), (1, 2))
pixels = np.clip(120 + 4 * texture.cumsum(1).cumsum(2) / 3 + 12 * texture, 0, 255).astype("u1")
images = pixels / 255

# Small integers, so that many values fall exactly on a threshold.
labels = rng.integers(0, 3, 70)
table = rng.integers(0, 9, (70, 19)) + labels[:, None] * rng.integers(0, 5, 19)
table[:, 7] = 3
targets = 1000 + table[:, 2] / 2 - table[:, 11] / 4 + rng.integers(0, 8, 70) / 8
responses, variances = saab(table.astype(float))

hops = {"hops": 3, "kernel": 3, "expand_energy": 8e-3, "keep_energy": 4e-3}
fixture = {
    "shape": {"height": 15, "width": 16, "channels": 3},
    "pixels": pixels.tobytes().hex(),
    "shown": SHOWN,
    "saab": [
        saab_case(images, {"kernel": 3, "padding": 1, "channel_wise": False, "keep": 3}),
        saab_case(images, {"kernel": 5, "padding": 0, "channel_wise": True, "keep": 2}),
        saab_case(images, {"kernel": 14, "padding": 0, "channel_wise": True, "keep": 7}),
    ],
    "pixelhop": [
        pixelhop_case(
            images,
            hops
            | dict(
                zip(("colour_pca", "pad_to", "pooling", "window", "outputs"), case, strict=True)
            ),
        )
        for case in [
            (True, 0, "signed", "3x3", [2, 3]),
            (False, 19, "absolute", "2x2", [2, 3]),
            (True, 18, "signed", "2x2", [3]),
            (False, 0, "absolute", "3x3", [1, 3]),
        ]
    ],
    "columns": table.shape[1],
    "table": table.ravel().tolist(),
    "rows": {
        "params": {},
        "energies": short(variances / variances.sum()),
        "outputs": short(responses[SHOWN]),
    },
    "labels": labels.tolist(),
    "targets": targets.tolist(),
    "tests": [
        {
            "bins": bins,
            "dft": short(lowest_losses(table, bins, entropy, labels)),
            "rft": short(np.sqrt(lowest_losses(table, bins, np.var, targets))),
        }
        for bins in (2, 10, 16)
    ],
}
path = Path(__file__).parents[1] / "fixtures" / "features.json"
path.write_text(json.dumps(fixture, separators=(",", ":")) + "\n")
