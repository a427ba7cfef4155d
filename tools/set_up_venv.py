"""Give the running interpreter Ferrule's dependencies, and the package in a build folder.

Usage: set_up_venv.py PACKAGE_FOLDER [EXTRA...]
"""

import re
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

PYPROJECT = Path(__file__).parent.parent / "pyproject.toml"
# Lets a run that has nothing to add skip pip, and the network.
INSTALLED = Path(sys.prefix) / "ferrule-requirements.txt"


def install(wanted: list[str]) -> None:
    installed = INSTALLED.read_text().splitlines() if INSTALLED.exists() else []
    missing = sorted(set(wanted) - set(installed))
    if not missing:
        return
    print(f"tools/dev: installing into .venv: {' '.join(missing)}", file=sys.stderr)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if subprocess.run([*pip, *wanted], check=False).returncode != 0:
        sys.exit("tools/dev: pip could not install them")
    INSTALLED.write_text("\n".join(installed + missing))


def read_project() -> Any:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        install(["tomli"])
        import tomli as tomllib
    return tomllib.loads(PYPROJECT.read_text())["project"]


def requirements_of(project: Any, extras: list[str]) -> list[str]:
    found = []
    for extra in extras:
        for requirement in project["optional-dependencies"][extra.strip()]:
            own = re.fullmatch(r"ferrule\[(.+)\]", requirement)
            found += requirements_of(project, own[1].split(",")) if own else [requirement]
    return found


def main(package_folder: str, *extras: str) -> None:
    project = read_project()
    install(project["dependencies"] + requirements_of(project, list(extras)))
    (Path(sysconfig.get_path("purelib")) / "ferrule.pth").write_text(package_folder + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
