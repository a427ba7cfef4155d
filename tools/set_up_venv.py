"""Give the running interpreter Ferrule's dependencies, and the package in a build folder.

Usage: set_up_venv.py PACKAGE_FOLDER [EXTRA...]

The packages of an extra written as `NAME?` are each tried, and done without if pip cannot.
"""

import importlib.util
import re
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

PYPROJECT = Path(__file__).parent.parent / "pyproject.toml"
# Lets a run that has nothing to add skip pip, and the network.
INSTALLED = Path(sys.prefix) / "ferrule-requirements.txt"


def install(wanted: list[str], *, required: bool = True) -> None:
    installed = INSTALLED.read_text().splitlines() if INSTALLED.exists() else []
    missing = sorted(set(wanted) - set(installed))
    if not missing:
        return
    print(f"tools/dev: installing into .venv: {' '.join(missing)}", file=sys.stderr)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if subprocess.run([*pip, *wanted], check=False).returncode == 0:
        INSTALLED.write_text("\n".join(installed + missing))
    elif required:
        sys.exit("tools/dev: pip could not install them")
    else:
        print(f"tools/dev: going on without {' '.join(missing)}", file=sys.stderr)


def try_cpu_pytorch() -> None:
    if sys.platform != "linux" or importlib.util.find_spec("torch"):
        return
    install(["py-rattler>=0.20"])
    print("tools/dev: installing into .venv: PyTorch for the CPU", file=sys.stderr)
    installer = [sys.executable, str(Path(__file__).with_name("install_pytorch.py"))]
    if subprocess.run(installer, check=False).returncode != 0:
        print("tools/dev: that failed; pip will fetch a much larger build", file=sys.stderr)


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


def register(project: Any, package_folder: str) -> None:
    """Record the package as pip would, so that others find its entry points and extras."""
    info = f"ferrule-{project['version']}.dist-info"
    extras = project["optional-dependencies"]
    files = {
        "ferrule.pth": [package_folder],
        f"{info}/METADATA": [
            "Metadata-Version: 2.1",
            "Name: ferrule",
            f"Version: {project['version']}",
            *(f"Provides-Extra: {extra}" for extra in extras),
            *(
                f'Requires-Dist: {requirement}; extra == "{extra}"'
                for extra in extras
                for requirement in requirements_of(project, [extra])
            ),
        ],
        f"{info}/entry_points.txt": [
            line
            for group, points in project["entry-points"].items()
            for line in [f"[{group}]", *(f"{name} = {target}" for name, target in points.items())]
        ],
    }
    files[f"{info}/RECORD"] = [f"{name},," for name in [*files, f"{info}/RECORD"]]
    packages = Path(sysconfig.get_path("purelib"))
    (packages / info).mkdir(exist_ok=True)
    for name, lines in files.items():
        (packages / name).write_text("\n".join(lines) + "\n")


def main(package_folder: str, *extras: str) -> None:
    project = read_project()
    optional = [extra.removesuffix("?") for extra in extras if extra.endswith("?")]
    needed = [extra for extra in extras if not extra.endswith("?")]
    wanted = project["dependencies"] + requirements_of(project, needed)
    if set(project["optional-dependencies"]["torch"]) <= set(wanted):
        install(project["dependencies"])  # or else pip would settle for the NumPy beside PyTorch
        try_cpu_pytorch()
    install(wanted)
    for requirement in requirements_of(project, optional):
        install([requirement], required=False)
    register(project, package_folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
