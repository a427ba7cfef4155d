import ferrule.lang as fl

n = fl.Dim("n")


@fl.kernel
def add_const_kernel(out: fl.Out[fl.f32, n], x: fl.In[fl.f32, n], const: fl.Const[int]):
    i = fl.block_idx.x * fl.block_dim.x + fl.thread_idx.x
    if i < x.shape[0]:
        out[i] = x[i] + const


@fl.op
def add_const(out: fl.Out[fl.f32, n], x: fl.In[fl.f32, n], const: fl.Const[int]):
    fl.launch(add_const_kernel, grid=fl.ceildiv(x.shape[0], 32), block=32)(out, x, const)


@fl.op
def pow2_add(out: fl.Out, x: fl.In, y: fl.In):
    for i in fl.foreach(out):
        out[i] = x[i] ** 2 + y[i]


@fl.op
def add_flipped(x: fl.InOut[None, n], y: fl.In[None, n]):
    for i in fl.foreach(x):
        x[i] += y[n - 1 - i]
