"""Build, embed, prune and publish the CLSP paper's Tiny-ImageNet configs, original and pruned.

Usage: python dataset_scripts/tiny_imagenet.py [SOURCE] --out DIR [--push-to-hub REPO] [--encoder ID] [--limit N]
"""

import sys

from hf_clsp.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main(["benchmark", "tiny-imagenet", *sys.argv[1:]]))
