"""Build, embed, prune and publish the CLSP paper's PASCAL VOC configs, original and pruned.

Usage: python dataset_scripts/voc.py DEVKIT --out DIR [--push-to-hub REPO] [--encoder ID] [--limit N]
"""

import sys

from hf_clsp.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main(["benchmark", "voc", *sys.argv[1:]]))
