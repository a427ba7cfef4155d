import ferrule.lang as fl

from .basic import add_const, n

add_seven = add_const[{"const": 7}]


@fl.op
def steps(
    out: fl.Out[fl.f64, n - 1],
    total: fl.InOut[fl.f64, 1],
    x: fl.In[None, n],
    mode: fl.Const[str] = "signed",
    scale: float = 1.0,
):
    for i in fl.foreach(out):
        step = (x[i + 1] - x[i]) * scale
        out[i] = step if mode == "signed" else abs(step)
        fl.atomic_add(total, 0, out[i])


@fl.op
def fill_then_fail(out: fl.Out[fl.f32, n]):
    for i in fl.foreach(out):
        out[i] = 1
    assert n < 4, "too late"
