"""The CUDA path, in under ten minutes and with no network: its tests, and two searches with the GPU's busy share.

DATA is any data set, such as Fashion-MNIST's folder. Each BACKBONE is a folder with a timm model's `config.json` and
`model.safetensors`. With those of mobilenetv4_conv_small.e2400_r224_in1k, the files come to 46 MB.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import mean

from search import measured_search

from archfront.runs.run import Run

SAMPLING = ["nvidia-smi", "--id=0", "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "--loop-ms=200"]


def measured(data: Path, *options: object) -> None:
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(SAMPLING, stdout=subprocess.PIPE) as sampler:
        try:
            result = measured_search(folder, data, "--device", "cuda:0", *options)
        finally:
            sampler.terminate()
        result["busy_share"] = round(mean(map(int, sampler.communicate()[0].split())) / 100, 2)
        delivered = Run(folder).trials[(Run(folder).model or {})["trial"]]
        print(json.dumps(result | {"kind": delivered.kind, "config": delivered.config}), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("backbones", type=Path, nargs="*")
    parser.add_argument("--budget", default="2m", help="of each search")
    parser.add_argument("--parts", nargs="+", default=["tests", "scratch", "pretrained"])
    args = parser.parse_args()
    if "tests" in args.parts:
        subprocess.run([sys.executable, "-m", "pytest", "-q", "-m", "cuda"], cwd=Path(__file__).parents[1], check=True)
    if "scratch" in args.parts:
        measured(args.data, "--budget", args.budget, "--no-pretrained")
    if "pretrained" in args.parts and args.backbones:
        measured(args.data, "--budget", args.budget, *(f"--backbone={folder}" for folder in args.backbones))


if __name__ == "__main__":
    main()
