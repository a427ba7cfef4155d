"""Run ONNX's node tests, or those whose names match a pattern, and print the score.

Each must pass at its own tolerance, or be refused for a reason that onnx_refusals.txt lists.
"""

import re
import sys
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner

import ferrule
from ferrule.onnx import backend

LINES = Path(__file__).with_name("onnx_refusals.txt").read_text(encoding="utf-8").splitlines()
EXPECTED_REFUSALS = {line for line in LINES if line and not line.startswith("#")}
# Their results were rounded to float16 inside the softmax, where Ferrule keeps float32.
LOOSER = dict.fromkeys(
    ["test_attention_4d_causal_fp16", "test_attention_4d_causal_fp16_expanded"], 2e-3
)


def cases():
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        return sorted(load_model_tests(kind="node"), key=lambda case: case.name)


def _array(x):
    return onnx.numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else x


def outcome(case):
    """ "passed", "refused", "near" or what went wrong."""
    try:
        prepared = backend.prepare(case.model)
        for inputs, outputs in case.data_sets:
            actual = prepared.run(list(map(_array, inputs)))
            expected = [np.asarray(_array(x)) for x in outputs]
            Runner.assert_similar_outputs(
                expected, actual, LOOSER.get(case.name, case.rtol), case.atol
            )
    except ferrule.UnsupportedError as error:
        reasons = re.findall(r"^  (.*?): ", str(error), re.MULTILINE) or [str(error)]
        return "refused" if EXPECTED_REFUSALS.issuperset(reasons) else f"newly refused: {reasons}"
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return "near" if case.name in LOOSER else "passed"


def run(chosen):
    """The number of each outcome, and what went wrong in each test that failed."""
    outcomes = {case.name: outcome(case) for case in chosen}
    failures = {name: x for name, x in outcomes.items() if x not in ("passed", "refused", "near")}
    return Counter("failed" if name in failures else x for name, x in outcomes.items()), failures


if __name__ == "__main__":
    pattern = sys.argv[1] if len(sys.argv) > 1 else ""
    counts, failures = run(case for case in cases() if re.search(pattern, case.name))
    for name, problem in failures.items():
        print(f"{name}: {problem}")
    print(f"onnx {onnx.__version__}:", ", ".join(f"{n} {what}" for what, n in counts.most_common()))
    sys.exit(bool(failures))
