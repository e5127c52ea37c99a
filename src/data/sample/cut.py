"""Cut the bundled sample from Fashion-MNIST.

Usage: python3 src/data/sample/cut.py [FOLDER]

FOLDER holds the four .gz files. The default is where Debian's dataset-fashion-mnist
puts them. Each output is a gzipped run of records: a label byte, then 784 pixels.
"""

import gzip
import sys
from collections import Counter
from pathlib import Path

PIXELS = 28 * 28


def cut(folder: Path, prefix: str, per_class: int) -> bytes:
    """The first `per_class` images of each class, in their original order."""
    labels = gzip.decompress((folder / f"{prefix}-labels-idx1-ubyte.gz").read_bytes())
    images = gzip.decompress((folder / f"{prefix}-images-idx3-ubyte.gz").read_bytes())
    seen: Counter[int] = Counter()
    records = bytearray()
    for index, label in enumerate(labels[8:]):
        seen[label] += 1
        if seen[label] <= per_class:
            start = 16 + index * PIXELS
            records += bytes([label]) + images[start : start + PIXELS]
    return gzip.compress(records, mtime=0)


def main() -> None:
    default = "/usr/share/datasets/fashion-mnist"
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else default)
    here = Path(__file__).parent
    (here / "train.gz").write_bytes(cut(folder, "train", 300))
    (here / "test.gz").write_bytes(cut(folder, "t10k", 100))


if __name__ == "__main__":
    main()
