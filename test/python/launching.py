"""Running an op of ferrule.lang on a device, with NumPy arrays on both sides."""

import numpy as np

from ferrule.driver import Buffer


def launch(device, op, *arguments, **constants):
    """What the op leaves in the arrays that it writes."""
    placed = [Buffer(x, device) if isinstance(x, np.ndarray) else x for x in arguments]
    op(*placed, **constants)
    written = [
        x.to_numpy() for each, x in zip(op.parameters, placed, strict=False) if each.is_written
    ]
    return written[0] if len(written) == 1 else written
