"""Checks that ONNX Runtime gives `reproduce predict`'s probabilities for every preset.

Usage: python tests/interop.py PATH_OF_REPRODUCE
"""

import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from sklearn import datasets


def reproduce(*arguments):
    command = [sys.argv[1], *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def check(model, samples, folder):
    np.save(folder / "samples.npy", samples)
    ours = list(csv.DictReader(reproduce("predict", model, folder / "samples.npy").splitlines()))
    reproduce("export", model, folder / "model.onnx")
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    (theirs,) = session.run(None, {"input": samples})
    classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    errors = [
        abs(row[classes.index(our["label"])] - float(our["probability"]))
        for our, row in zip(ours, theirs, strict=True)
    ]
    print(f"{model.name}: differs by at most {max(errors):.1e}")
    assert max(errors) < 1e-4


def main(folder):
    digits, labels = datasets.load_digits(return_X_y=True)
    noise = np.random.default_rng(0).integers(0, 16, (200, 32, 32, 3))
    grey = np.kron(digits[:200].reshape(-1, 8, 8), np.ones((4, 4)))[..., None]
    images = (grey * [14, 9, 5] + noise).astype("u1")
    for name, samples, methods in [
        ("images", images, "lenet5,gl1,gl2,gl3,slab,lsop,sublearn-gl,sublearn-slab"),
        ("table", digits[:200].astype("f4"), "slm-sp,lsop"),
    ]:
        np.savez(folder / f"{name}.npz", x=samples[:150], y=labels[:150])
        reproduce("compare", folder / f"{name}.npz", "--methods", methods, "--out", folder / name)
        for model in sorted((folder / name / "models").iterdir()):
            check(model, samples[150:], folder)


with tempfile.TemporaryDirectory() as scratch:
    main(Path(scratch))
