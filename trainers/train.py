"""Train with any method, on one process or under `accelerate launch`. It takes the flags of `hf-clsp train`.

Usage: accelerate launch --config_file trainers/accelerate/one_gpu.yaml trainers/train.py SOURCE \
           --recipe cifar10/pico --out DIR
"""

import sys

from hf_clsp.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main(["train", *sys.argv[1:]]))
