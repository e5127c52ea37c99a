"""Writes tests/fixtures/gl1.json: PixelHop and LAG from NumPy, and the SVM from LIBSVM."""

import json
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.svm import SVC

rng = np.random.default_rng(0)


def pixelhop(images, energy, grids):
    maps, columns = images / 255, []
    for grid in grids:
        padded = np.pad(maps, [(0, 0), (1, 1), (1, 1), (0, 0)], "reflect")
        patches = sliding_window_view(padded, (3, 3), (1, 2)).transpose(0, 1, 2, 4, 5, 3)
        n, side = patches.shape[:2]
        rows = patches.reshape(n * side * side, -1)
        ac = rows - rows.mean(1, keepdims=True)
        variances, axes = (each[..., ::-1] for each in np.linalg.eigh(np.cov(ac.T)))
        axes = axes[:, : np.searchsorted(variances.cumsum() / variances.sum(), energy) + 1]
        axes = axes * np.sign(axes[np.abs(axes).argmax(0), range(axes.shape[1])])
        responses = np.c_[rows.sum(1) / rows.shape[1] ** 0.5, (ac - ac.mean(0)) @ axes]
        maps = responses.reshape(n, side // 2, 2, side // 2, 2, -1).max((2, 4))
        blocks = maps.reshape(n, grid, side // 2 // grid, grid, side // 2 // grid, -1)
        columns += [join(blocks, (2, 4)).reshape(n, -1) for join in (np.sum, np.max, np.min)]
    return np.hstack(columns)


images = (rng.normal(size=(12, 8, 8, 2)).cumsum(1).cumsum(2) * 12 + 128).clip(0, 255).astype("u1")

x = rng.integers(-40, 41, (1020, 3)) / 8
y = (np.c_[x[:, 0] * x[:, 1], 2 * x[:, 2], -x[:, 0]] + 2 * rng.normal(size=x.shape)).argmax(1)[
    :1000
]
standard = (x - x[:1000].mean(0)) / x[:1000].std(0)
svm = SVC(C=3, gamma=2 / 3, tol=1e-6, decision_function_shape="ovo").fit(standard[:1000], y)
# With one centre a class, LAG's targets are the one-hot labels.
design = np.c_[x, np.ones(len(x))]
lag = design[1000:] @ np.linalg.lstsq(design[:1000], np.eye(3)[y])[0]

fixture = {
    "images": images.ravel().tolist(),
    "pixelhop": pixelhop(images, 0.7, [2, 1])[0].round(6).tolist(),
    "train": x[:1000].ravel().tolist(),
    "labels": y.tolist(),
    "test": x[1000:].ravel().tolist(),
    "decisions": svm.decision_function(standard[1000:]).round(6).ravel().tolist(),
    "support_vectors": len(svm.support_),
    "lag": lag.round(6).ravel().tolist(),
}
path = Path(__file__).parents[1] / "fixtures" / "gl1.json"
path.write_text(json.dumps(fixture, separators=(",", ":")) + "\n")
