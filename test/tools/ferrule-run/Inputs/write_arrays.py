"""Write the inputs of ferrule-run's tests into the current folder."""

from pathlib import Path

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

matrix = np.arange(6, dtype=np.float32).reshape(2, 3)
arrays = {
    "matrix": matrix,
    "fortran": np.asfortranarray(matrix),
    "big": np.asfortranarray(matrix.astype(">f4")),
    "empty": matrix[:0],
    "row": matrix[0],
    "scalar": np.int64(3),
    "indices": np.array([2, 5]),
    "bool": np.array([True, False]),
    "int8": np.array([-128, 127], np.int8),
    "uint64": np.array([2**64 - 1], np.uint64),
    "float16": np.array([0.1, 65504, 6e-8, -0.0], np.float16),
    "bfloat16": np.array([0.1, -np.inf, np.nan], ml_dtypes.bfloat16),
    "float32": np.array([0.1, 100, 1e20, 1 / 3], np.float32),
    "float64": np.array([0.1, 1 / 3, 1e-300]),
    "complex": np.array([1j]),
    "records": np.zeros(1, [("x", "f4")]),
}
for name, array in arrays.items():
    np.save(f"{name}.npy", array)
for version in (2, 3):
    with Path(f"version{version}.npy").open("wb") as file:
        np.lib.format.write_array(file, matrix, version=(version, 0))
np.savez("archive.npz", matrix)

whole = Path("matrix.npy").read_bytes()
Path("short.npy").write_bytes(whole[:-1])
Path("shorter.npy").write_bytes(whole[:40])
Path("twice.npy").write_bytes(whole * 2)
Path("garbled.npy").write_bytes(whole.replace(b"(2, 3)", b"(2,-3)"))

save_file({"scale": matrix[0]}, "scale.safetensors")
save_file({"shift": matrix[1], "unused": matrix}, "shift.safetensors")
save_file({"scale": matrix[0], "shift": matrix[1]}, "weights.safetensors")
