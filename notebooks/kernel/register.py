"""Links the shared library and registers the kernel in this Python environment.

Reads cargo's JSON messages. The arguments are the cache folder and Rust's library sources.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

cache, sources = map(Path, sys.argv[1:])
built = {
    message["target"]["name"]: Path(message["filenames"][0])
    for message in map(json.loads, sys.stdin)
    if message["reason"] == "compiler-artifact"
}
if "reproduce" not in built:
    sys.exit("sublearn did not build")
release = built["reproduce"].parent
shared = ["-Cprefer-dynamic", "-L", f"dependency={release / 'deps'}"]
library = cache / f"libsublearn_kernel.{'dylib' if sys.platform == 'darwin' else 'so'}"

# A running kernel has the old file mapped, so the new one is moved over it, not written into it.
with tempfile.TemporaryDirectory(dir=cache) as folder:
    command = [
        "rustc",
        "--edition=2024",
        "-O",
        "--crate-name=sublearn_kernel",
        "--crate-type=dylib",
    ]
    command += [*shared, "--extern", f"library={built['sublearn']}", "--out-dir", folder]
    subprocess.run([*command, str(Path(__file__).with_name("library.rs"))], check=True)
    Path(folder, library.name).replace(library)

# The first cell with a `?` is compiled twice, and would lose its rich display on the way.
(cache / "init.evcxr").write_text("use sublearn::*; Ok::<(), Error>(())?;\n")
flags = [*shared, "--extern", f"sublearn={library}", f"-Clink-arg=-Wl,-rpath,{cache}"]
kernel = {
    "argv": [str(cache / "evcxr/bin/evcxr_jupyter"), "--control_file", "{connection_file}"],
    "display_name": "Rust (sublearn)",
    "language": "rust",
    "interrupt_mode": "message",
    "env": {
        "CARGO_ENCODED_RUSTFLAGS": "\x1f".join(flags),
        "EVCXR_CONFIG_DIR": str(cache),
        # evcxr writes its own assets there.
        "JUPYTER_PATH": str(cache / "evcxr"),
        "PATH": f"{release}{os.pathsep}{os.environ['PATH']}",
        "RUST_SRC_PATH": str(sources),
    },
}
folder_of_kernel = Path(sys.prefix, "share/jupyter/kernels/sublearn")
folder_of_kernel.mkdir(parents=True, exist_ok=True)
(folder_of_kernel / "kernel.json").write_text(json.dumps(kernel, indent=1))
