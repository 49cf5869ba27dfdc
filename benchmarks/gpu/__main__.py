"""`make bench-gpu`: what docs/results.md says of GPUs, on one of them, in under 10 minutes.

Usage: PYTHONPATH=. python benchmarks/gpu [--toy] [PART ...]

Each part is a process of its own, so one that fails or runs out of time costs only its own figures.
With --toy they run on the CPU at a tiny size, which checks the commands and measures nothing.
"""

import subprocess
import sys
from pathlib import Path

import torch

SECONDS = {"steps": 130, "attention": 40, "loop": 240, "pipeline": 160}
_GRACE = 5  # for Ctrl-C to stop a part, and a Ray that it started


def run(part: str, options: list[str]) -> bool:
    print(f"\n{part}", flush=True)
    limit = 0 if options else SECONDS[part]
    command = [sys.executable, "-u", str(Path(__file__).with_name(f"{part}.py")), *options]
    stopping = ["timeout", "--foreground", "--signal=INT", f"--kill-after={_GRACE}", str(limit)]
    if code := subprocess.run([*stopping, *command]).returncode:
        print(f"{part} " + (f"ran out of its {limit} s." if code in (124, 137) else "failed."))
    return not code


def main(arguments: list[str]) -> None:
    options = ["--toy"] * ("--toy" in arguments)
    parts = [one for one in arguments if one != "--toy"] or list(SECONDS)
    if unknown := set(parts) - set(SECONDS):
        sys.exit(f"There is no part {min(unknown)}. Choose from {', '.join(SECONDS)}.")
    if not (options or torch.cuda.is_available()):
        sys.exit("Torch sees no GPU. --toy checks the commands on a CPU.")
    print(f"{'CPU' if options else torch.cuda.get_device_name()}, torch {torch.__version__}")
    sys.exit([run(part, options) for part in parts].count(False))


main(sys.argv[1:])
