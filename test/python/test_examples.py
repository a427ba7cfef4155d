import devices
from harness import ROOT, python


def output_of(name):
    return python(ROOT / "examples" / name).stdout


def test_add():
    assert output_of("add.py") == "[11. 22. 33. 44.] on cpu:0\n"


def test_sum():
    output = output_of("sum.py")
    assert "graph.sum" in output
    assert output.endswith("= 523776.0\n")


def test_mlp():
    output = output_of("mlp.py")
    assert "Linear(in_dim=10, out_dim=20, bias=True)" in output
    assert "\nfloat32 on cpu:0: matches NumPy" in output
    assert "\nbfloat16 on cpu:0: matches NumPy" in output


def test_rnn():
    lines = python(ROOT / "examples" / "rnn.py").stdout.splitlines()
    assert [line.partition(" in ")[0] for line in lines] == [
        "plain loop, 100 steps: compiled and ran",
        "plain loop, 1000 steps: compiled and ran",
        "plain loop, 100 steps: ran",
        "scan, 100 steps: ran",
        "scan, 1000 steps: ran",
    ]
    assert all("matches NumPy" in line for line in lines)


def test_rnn_on_the_simulator():
    arguments = ROOT / "examples" / "rnn.py", "--steps", 30, "--batch", 20
    assert python(*arguments, env=devices.settings_for("sm_86")).stdout.count("matches NumPy") == 5
