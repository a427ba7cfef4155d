"""The same work in PyTorch, cuBLAS and Triton. Each function takes the module `torch`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import with_triton
from decoding import Decoding
from goals import EPSILON, Operator, best_time
from values import Array, to_storage


def torch_functions(torch: Any) -> dict[str, Callable[..., Any]]:
    nn = torch.nn.functional
    return {
        "matmul": torch.matmul,
        "flipped_matmul": lambda x, y: x.mT @ y.mT,
        "softmax": lambda x: torch.softmax(x, -1),
        "layer_norm": lambda x, scale, shift: nn.layer_norm(x, scale.shape, scale, shift),
        "bias_gelu": lambda x, bias: nn.gelu(x + bias, approximate="tanh"),
        "attention": lambda q, k, v: nn.scaled_dot_product_attention(q, k, v, is_causal=True),
        "cached_attention": nn.scaled_dot_product_attention,
        "sum": torch.sum,
        "add": torch.add,
        "mlp": lambda x, w1, b1, w2, b2: nn.gelu(x @ w1 + b1, approximate="tanh") @ w2 + b2,
    }


def to_torch(torch: Any, array: Array, device: str = "cuda") -> Any:
    return torch.from_numpy(array.values()).to(device, getattr(torch, array.dtype))


def _time(torch: Any, operator: Operator, function: Callable[..., Any], seconds: float) -> float:
    tensors = [to_torch(torch, each) for each in operator.arrays]
    operator.check(to_storage(function(*tensors).float().cpu().numpy(), operator.goal["dtype"]))
    return best_time(lambda: function(*tensors), torch.cuda.synchronize, seconds)


def time_pytorch(torch: Any, operator: Operator, seconds: float) -> float:
    # Otherwise cuBLAS may add the parts of a split product in half floats.
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
    return _time(torch, operator, torch_functions(torch)[operator.goal["function"]], seconds)


def time_triton(torch: Any, operator: Operator, seconds: float) -> float:
    function = getattr(with_triton, operator.goal["function"])()
    return _time(torch, operator, function, seconds)


def _gpt2_step(torch: Any, decoding: Decoding, device: str) -> Callable[[Any, Any], Any]:
    """Every size is fixed, as CUDA graphs need: it attends to a whole cache, under a mask. That
    cache is no longer than the timed positions."""
    nn, goal = torch.nn.functional, decoding.goal
    w = {name: to_torch(torch, each, device) for name, each in decoding.weights.items()}
    heads, _, head_width = goal["cache"]
    caches = [
        w["wte.weight"].new_zeros(1, heads, decoding.end, head_width)
        for _ in range(2 * goal["layers"])
    ]
    places = torch.arange(decoding.end, device=device)
    for each in (*w.values(), *caches, places):
        torch._dynamo.mark_static_address(each)

    def linear(x: Any, name: str) -> Any:
        return torch.addmm(w[f"{name}.bias"], x, w[f"{name}.weight"])

    def norm(x: Any, name: str) -> Any:
        return nn.layer_norm(x, x.shape[-1:], w[f"{name}.weight"], w[f"{name}.bias"], EPSILON)

    def step(token: Any, position: Any) -> Any:
        x, mask = w["wte.weight"][token] + w["wpe.weight"][position], places <= position
        for i in range(goal["layers"]):
            mixed = linear(norm(x, f"h.{i}.ln_1"), f"h.{i}.attn.c_attn")
            q, k, v = mixed.view(3, 1, heads, 1, head_width)
            keys, values = caches[2 * i], caches[2 * i + 1]
            keys[:, :, position], values[:, :, position] = k, v
            mixed = nn.scaled_dot_product_attention(q, keys, values, mask.view(1, 1, 1, -1))
            x = x + linear(mixed.reshape(x.shape), f"h.{i}.attn.c_proj")
            hidden = nn.gelu(linear(norm(x, f"h.{i}.ln_2"), f"h.{i}.mlp.c_fc"), approximate="tanh")
            x = x + linear(hidden, f"h.{i}.mlp.c_proj")
        return norm(x, "ln_f") @ w["wte.weight"].T

    return step


def time_compiled_gpt2(
    torch: Any, decoding: Decoding, seconds: float, device: str = "cuda"
) -> float:
    compiled = torch.compile(
        _gpt2_step(torch, decoding, device), mode="reduce-overhead", fullgraph=True
    )
    token, position = (torch.zeros(1, dtype=torch.int64, device=device) for _ in range(2))

    def step(at: int) -> Any:
        torch.compiler.cudagraph_mark_step_begin()
        return compiled(token.fill_(int(decoding.tokens[at])), position.fill_(at)).cpu()

    with torch.no_grad():
        for at in range(decoding.prompt):
            step(at)
        return decoding.check_and_time(step, lambda logits: logits.float().numpy(), seconds)


# By the names that goals give them.
RIVALS: dict[str, Callable[[Any, Any, float], float]] = {
    "cuBLAS": time_pytorch,
    "PyTorch": time_pytorch,
    "Triton": time_triton,
    "torch.compile": time_compiled_gpt2,
}
