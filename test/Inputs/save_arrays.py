"""Writes the files that a test reads. Each argument is FILE=EXPRESSION, with NumPy as `np`.

The expression is an array for a .npy file, and a dict of them for a .safetensors file.
"""

import sys

import numpy as np
from safetensors.numpy import save_file

for argument in sys.argv[1:]:
    path, expression = argument.split("=", 1)
    value = eval(expression, {"np": np})
    if path.endswith(".safetensors"):
        save_file(value, path)
    else:
        np.save(path, value)
