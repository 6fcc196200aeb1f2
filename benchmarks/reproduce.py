"""One table of the CLSP paper. It takes the arguments of `hf-clsp reproduce`; see docs/benchmarks.md."""

import sys

from hf_clsp.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main(["reproduce", *sys.argv[1:]]))
