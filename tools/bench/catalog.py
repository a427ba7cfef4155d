"""Every row, in its group and its order."""

import compile_rows
import compiler_tools
import memory_rows
import narrow_weights
import rows
import torch_rows

GROUPS = {
    "operators": rows.OPERATOR_ROWS,
    "models": rows.MODEL_ROWS,
    "symbolic sizes": rows.SYMBOLIC_ROWS,
    "narrow weights": narrow_weights.ROWS,
    "memory": memory_rows.ROWS,
    "compiling": compile_rows.ROWS,
    "inside PyTorch": torch_rows.ROWS,
    "tools": compiler_tools.ROWS,
}
# These time steady calls of Ferrule against every peer.
AGAINST_PEERS = ("operators", "models")
