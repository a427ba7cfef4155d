"""Runs the fuzz targets of a build, each from seeds that are made of the tests' own files.

The corpus and whatever is found stay in BUILD/fuzz/TARGET, so a later run goes on from there.
"""

import argparse
import io
import json
import os
import re
import shutil
import struct
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

TESTS = Path(__file__).resolve().parents[1]
MOST_BYTES = 8192
# MLIR is not instrumented, so its allocators cannot be watched. clang links libstdc++ first.
ASAN_OPTIONS = "allow_user_poisoning=0:detect_container_overflow=0:verify_asan_link_order=0"


def npy_seeds(build):
    values = np.arange(24).reshape(2, 3, 4)
    arrays = [values.astype(code) for code in ("?", "<i2", ">u4", "<f2", ">f8")]
    arrays += [values.T, np.float32(1), np.zeros((0, 3)), np.zeros(2, "i4,f4")]
    for array in arrays:
        for version in (1, 2, 3):
            file = io.BytesIO()
            np.lib.format.write_array(file, np.asarray(array), (version, 0))
            yield file.getvalue()


def safetensors_seeds(build):
    header = {
        "__metadata__": {"format": "pt", "kinds": [1.5e3, None, True, False]},
        'a "é" \U0001f600\n': {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]},
        "scalar": {"dtype": "BF16", "shape": [], "data_offsets": [24, 26]},
        "empty": {"dtype": "I64", "shape": [0, 4], "data_offsets": [26, 26]},
    }
    for text in (json.dumps(header), json.dumps(header, ensure_ascii=False, indent=1)):
        yield struct.pack("<Q", len(text.encode())) + text.encode() + bytes(256)
    yield b'{"metadata": {"total_size": 8}, "weight_map": {"a": "1.safetensors", "b": "2"}}'


def compiled(build, source, *options):
    command = [build / "bin/ferrule-compile", TESTS / "fuzz/Inputs" / source, "-o", "-", *options]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def fer_seeds(build):
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("functions.fer", "layer.fer")]
        subprocess.run([build / "test/bin/write-sample-model", *paths], check=True)
        files = [path.read_bytes() for path in paths]
    for file in [*files, compiled(build, "rows.mlir", "--target=sm_80,sm_90a")]:
        manifest_size, program_size = struct.unpack_from("<QQ", file, 16)
        manifest = re.sub(rb'"(offset|size)": *\d+', rb'"\1":8', file[64 : 64 + manifest_size])
        yield manifest.strip() + b"\0" + file[64 + program_size :]
        yield file[:16] + struct.pack("<QQQ", 64, 64, 0) + file[40:128]


def ptx_seeds(build):
    texts = [path.read_text() for path in sorted(TESTS.glob("python/sim/Inputs/*.ptx"))]
    texts.append(compiled(build, "rows.mlir", "--target=sm_90a", "--emit=asm").decode())
    for text in texts:
        yield re.sub(r"\n\s+", "\n", re.sub(r"//.*", "", text)).encode()


def dialects_seeds(build):
    folders = ("dialects/*", "passes/*", "targets/*", "fuzz/Inputs")
    for path in sorted(path for folder in folders for path in TESTS.glob(f"{folder}/*.mlir")):
        for part in path.read_text().split("// -----"):
            text = re.sub(r"\n\s+", "\n", re.sub(r"//.*", "", part)).encode()
            if len(text) < MOST_BYTES // 2:
                yield text


SEEDS = {
    "npy": npy_seeds,
    "safetensors": safetensors_seeds,
    "fer": fer_seeds,
    "ptx": ptx_seeds,
    "dialects": dialects_seeds,
    "compiler": dialects_seeds,
}


def fuzz(build, target, arguments):
    """Whether it found nothing."""
    folder = build / "fuzz" / target
    if arguments.runs:
        folder /= "short"
        shutil.rmtree(folder, ignore_errors=True)
    corpus = folder / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[target](build)):
        (corpus / f"seed-{number}").write_bytes(seed)
    length = [f"-runs={arguments.runs}", "-seed=1"] if arguments.runs else []
    command = [
        build / f"test/bin/fuzz-{target}",
        corpus,
        *(length or [f"-max_total_time={arguments.seconds}"]),
        f"-artifact_prefix={folder}/",
        f"-max_len={MOST_BYTES}",
        "-malloc_limit_mb=1024",
        "-timeout=60",
        "-reload=0",
        "-print_funcs=0",
        "-print_final_stats=1",
    ]
    log = folder / "log"
    with log.open("wb") as file:
        process = subprocess.Popen(command, stderr=file)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    seconds = usage.ru_utime + usage.ru_stime
    text = log.read_text(errors="replace")
    runs = "".join(re.findall(r"number_of_executed_units: (\d+)", text))
    print(f"{target}: {runs} inputs in {seconds:.0f} CPU seconds", flush=True)
    if process.returncode:
        print(re.sub(r"(?m)^#\d+\t.*\n", "", text), file=sys.stderr, flush=True)
    return process.returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("targets", nargs="*", help=f"of {', '.join(SEEDS)} (default: all)")
    parser.add_argument("--seconds", type=int, default=600, help="for each target")
    parser.add_argument("--jobs", type=int, default=1, help="how many targets run at once")
    parser.add_argument("--runs", type=int, help="try this many inputs, from a fixed seed")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.targets) - set(SEEDS):
        parser.error(f"there is no target {unknown.pop()!r}")
    # No GPU driver is looked for.
    os.environ.update(FERRULE_SIM="", CUDA_VISIBLE_DEVICES="", HIP_VISIBLE_DEVICES="")
    os.environ["ASAN_OPTIONS"] = ASAN_OPTIONS
    with ThreadPoolExecutor(arguments.jobs) as pool:
        targets = arguments.targets or SEEDS
        results = list(pool.map(lambda each: fuzz(arguments.build, each, arguments), targets))
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
