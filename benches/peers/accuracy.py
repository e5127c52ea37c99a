"""Scores `reproduce compare`, with its defaults, beside scikit-learn and XGBoost with theirs.

Prints `data,method,mean accuracy,standard error` over seeded, stratified 60/40 splits.
"""

import argparse
import csv
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from sklearn import datasets, ensemble, model_selection, svm, tree
from xgboost import XGBClassifier

Array = np.ndarray[Any, Any]

TABLES = {
    "iris": lambda: datasets.load_iris(return_X_y=True),
    "wine": lambda: datasets.load_wine(return_X_y=True),
    "breast-cancer": lambda: datasets.load_breast_cancer(return_X_y=True),
    "two-moons": lambda: datasets.make_moons(1000, noise=0.3, random_state=0),
}


def write_table(path: Path, x: Array, y: Array) -> Path:
    with path.with_suffix(".csv").open("w") as file:
        heading = [*(f"x{at}" for at in range(x.shape[1])), "label"]
        csv.writer(file).writerows([heading, *np.c_[x, y].tolist()])
    return path.with_suffix(".csv")


def write_images(path: Path, x: Array, y: Array) -> Path:
    for at, (image, label) in enumerate(zip(x, y, strict=True)):
        (path / str(label)).mkdir(parents=True, exist_ok=True)
        pixels = (image.reshape(8, 8) * 255 / 16).round().astype("u1")
        Image.fromarray(pixels).save(path / str(label) / f"{at}.png")
    return path


def scores(reproduce: str, name: str, seed: int) -> dict[str, float]:
    if name == "digits":
        x, y = datasets.load_digits(return_X_y=True)
        write, methods, peers = write_images, "gl3", {"RBF SVM": svm.SVC()}
    else:
        (x, y), write, methods = TABLES[name](), write_table, "slm,slm-forest,slm-boost"
        peers = {
            "CART": tree.DecisionTreeClassifier(random_state=seed),
            "random forest": ensemble.RandomForestClassifier(random_state=seed),
            "XGBoost": XGBClassifier(n_jobs=1),
        }
    parts = model_selection.train_test_split(x, y, test_size=0.4, stratify=y, random_state=seed)
    train, test = parts[::2], parts[1::2]
    found = {peer: 100 * model.fit(*train).score(*test) for peer, model in peers.items()}
    with tempfile.TemporaryDirectory() as folder:
        files = [write(Path(folder, "train"), *train), write(Path(folder, "test"), *test)]
        command = [reproduce, "compare", str(files[0]), "--test", str(files[1]), "--out", folder]
        subprocess.run([*command, "--methods", methods], check=True, capture_output=True)
        rows = csv.DictReader(Path(folder, "results.csv").read_text().splitlines())
        return found | {
            r["method"]: float(r["measured"]) for r in rows if r["metric"] == "accuracy"
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", default=[*TABLES, "digits"])
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--reproduce", default="target/release/reproduce")
    args = parser.parse_args()
    for name in args.data:
        found = defaultdict(list)
        for seed in range(args.splits):
            for method, score in scores(args.reproduce, name, seed).items():
                found[method].append(score)
        for method, values in found.items():
            error = np.std(values, ddof=1) / len(values) ** 0.5
            print(f"{name},{method},{np.mean(values):.2f},{error:.2f}", flush=True)


if __name__ == "__main__":
    main()
