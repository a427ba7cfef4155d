"""Models as trees of modules with named parameters."""

from ferrule._staged import CompiledFunction
from ferrule.nn._cells import GRUCell, LSTMCell, RNNCell
from ferrule.nn._layers import Embedding, LayerNorm, Linear, Sequential
from ferrule.nn._module import Module, parameter

__all__ = [
    "CompiledFunction",
    "Embedding",
    "GRUCell",
    "LSTMCell",
    "LayerNorm",
    "Linear",
    "Module",
    "RNNCell",
    "Sequential",
    "parameter",
]
