"""Run with `lit -sv build/test`, or name a test below it: `lit -v build/test/ir/syntax.mlir`."""

import ctypes.util
import os
import platform
import shlex
import shutil

import lit.formats

config.name = "Ferrule"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs", "python", "stored"]  # pytest has its own .mlir files
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = os.path.join(config.build_dir, "test")
config.available_features.add(f"host={platform.machine()}")
if comgr := ctypes.util.find_library("amd_comgr"):
    config.available_features.add("comgr")
    config.substitutions.append(("%comgr", comgr))
if shutil.which("ptxas"):
    config.available_features.add("ptxas")
if shutil.which("z3"):
    config.available_features.add("z3")
if config.has_libfuzzer:
    config.available_features.add("libfuzzer")

config.environment["PATH"] = os.pathsep.join(
    [
        os.path.join(config.build_dir, "bin"),
        os.path.join(config.test_exec_root, "bin"),
        config.llvm_tools_dir,
        config.environment["PATH"],
    ]
)
config.environment["PYTHONPATH"] = os.path.join(config.build_dir, "python")
config.environment["FERRULE_CACHE_SIZE"] = "0"

python = shlex.quote(config.python)
if config.sanitizer_runtime:
    config.available_features.add("sanitizers")
    config.environment["UBSAN_OPTIONS"] = "print_stacktrace=1"
    # Python is not instrumented, and frees little when it exits.
    preload = f"LD_PRELOAD={shlex.quote(config.sanitizer_runtime)} LSAN_OPTIONS=detect_leaks=0"
    python = f"env {preload} {python}"

save_arrays = os.path.join(config.test_source_root, "Inputs", "save_arrays.py")
sample = os.path.join(config.test_source_root, "docs", "Inputs", "sample.py")
config.substitutions += [
    ("%sample", f"{shlex.quote(config.python)} -S {shlex.quote(sample)}"),
    ("%save", f"{shlex.quote(config.python)} {shlex.quote(save_arrays)}"),
    ("%python", python),
    ("%cc", shlex.quote(config.c_compiler)),
    ("%cxx", shlex.quote(config.cxx_compiler)),
    ("%clang", shlex.quote(os.path.join(config.llvm_tools_dir, "clang"))),
    ("%cmake", shlex.quote(config.cmake)),
    ("%libdir", config.libdir),
    ("%mlir_include", shlex.quote(config.mlir_include_dir)),
    ("%plugins", shlex.quote(os.path.join(config.test_exec_root, "lib"))),
    ("%build", shlex.quote(config.build_dir)),
]
