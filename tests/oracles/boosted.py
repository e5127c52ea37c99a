"""Write tests/fixtures/boosted.json with the reference XGBoost."""

import json
from pathlib import Path

import numpy as np
import xgboost

TRAIN, TEST, COLUMNS, CLASSES, ROUNDS = 240, 40, 5, 3, 12

rng = np.random.default_rng(0)
# Eighths are exact in JSON, and few enough that each value has a bin of its own.
x = rng.integers(-24, 25, (TRAIN + TEST, COLUMNS)) / 8
scores = np.stack([x[:, 0] * x[:, 1], x[:, 2] + 1, np.abs(x[:, 3]) - x[:, 0]], axis=1)
y = (scores + rng.normal(size=scores.shape)).argmax(axis=1)

settings = {
    "max_depth": 3,
    "learning_rate": 0.4,
    "lambda": 2.0,
    "min_child_weight": 1.5,
}
objective = {"objective": "multi:softprob", "num_class": CLASSES, "tree_method": "hist"}
model = xgboost.train(settings | objective, xgboost.DMatrix(x[:TRAIN], y[:TRAIN]), ROUNDS)
dump = "".join(model.get_dump())

fixture = {
    "xgboost": xgboost.__version__,
    "params": settings | {"rounds": ROUNDS},
    "columns": COLUMNS,
    "classes": CLASSES,
    "train": x[:TRAIN].ravel().tolist(),
    "labels": y[:TRAIN].tolist(),
    "test": x[TRAIN:].ravel().tolist(),
    "probabilities": model.predict(xgboost.DMatrix(x[TRAIN:]))
    .astype(float)
    .round(7)
    .ravel()
    .tolist(),
    "splits": dump.count("yes="),
    "leaves": dump.count("leaf="),
}
path = Path(__file__).parents[1] / "fixtures" / "boosted.json"
path.write_text(json.dumps(fixture, separators=(",", ":")) + "\n")
