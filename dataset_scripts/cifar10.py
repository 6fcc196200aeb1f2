"""Build, embed, prune and publish the CLSP paper's CIFAR-10 configs, original and pruned.

Usage: python dataset_scripts/cifar10.py [SOURCE] --out DIR [--push-to-hub REPO] [--encoder ID] [--limit N]
"""

import sys

from hf_clsp.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main(["benchmark", "cifar10", *sys.argv[1:]]))
