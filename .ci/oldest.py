"""Fill a new virtual environment with the oldest versions that pyproject.toml allows. `make test-oldest` runs this.

torch and faiss, with their gigabytes of CUDA libraries, are linked from the environment that runs this script.
"""

import re
import subprocess
import sys
import sysconfig
import tomllib
from importlib import metadata
from pathlib import Path

LINKED = ("torch", "triton", "faiss", "nvidia", "cuda")
PROJECT = Path(__file__).parents[1]


def oldest_versions() -> list[str]:
    """For `name>=1.2`, the last bug-fix release of 1.2."""
    dependencies = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["dependencies"]
    floors = (re.findall(r"^([\w-]+)>=([\d.]+)", dependency)[0] for dependency in dependencies)
    return [
        f"{name}=={floor if '.' in floor else floor + '.0'}.*" for name, floor in floors if not name.startswith(LINKED)
    ]


def link_large_packages(target: Path) -> None:
    for package in metadata.distributions():
        if package.name.lower().startswith(LINKED):
            for name in {file.parts[0] for file in package.files or ()} - {"..", "__pycache__"}:
                if not (target / name).exists():
                    (target / name).symlink_to(str(package.locate_file(name)))


def main(environment: Path) -> None:
    link_large_packages(Path(sysconfig.get_path("purelib", vars={"base": environment})))
    install = [str(environment / "bin" / "python"), "-m", "pip", "install", "--no-compile"]
    subprocess.run([*install, "--editable", f"{PROJECT}[test]", *oldest_versions()], check=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
