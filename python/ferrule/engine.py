"""Compiling, loading and running models."""

from ferrule._model import Model
from ferrule._profile import KernelTotals, Profile
from ferrule._session import InferenceSession

__all__ = ["InferenceSession", "KernelTotals", "Model", "Profile"]
