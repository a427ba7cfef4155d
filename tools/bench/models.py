"""Published models with their trained weights, which are downloaded once."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import store
from workloads import Array, Cost, Run

if TYPE_CHECKING:
    from peers import Peer


def _download(repository: str, name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(repository, name)
    return Path(cached if isinstance(cached, str) else hf_hub_download(repository, name))


@dataclass(frozen=True)
class Published(ABC):
    """One call of a model. In its ONNX file, the sizes that `sizes` names are symbolic."""

    batch: int
    symbolic: bool = False  # whether Ferrule leaves them so

    REPOSITORY = ""

    def weights(self) -> dict[str, Array]:
        from safetensors.numpy import load_file

        return load_file(_download(self.REPOSITORY, "model.safetensors"))

    def load(self, peer: Peer) -> Callable[[], Run]:
        return peer.published(self)

    @abstractmethod
    def inputs(self) -> list[Array]: ...

    @abstractmethod
    def sizes(self) -> dict[str, int]: ...

    @abstractmethod
    def onnx_file(self) -> Path: ...

    @abstractmethod
    def torch_module(self) -> Any:
        """The publisher's own code. It gives a tensor, or a tuple that starts with it."""


@dataclass(frozen=True)
class MiniLM(Published):
    tokens: int = 16

    REPOSITORY = "sentence-transformers/all-MiniLM-L6-v2"
    LAYERS, HEADS, WIDTH = 6, 12, 384

    @property
    def name(self) -> str:
        return f"minilm {self.batch}x{self.tokens}"

    def inputs(self) -> list[Array]:
        """Tokens, the attention mask and token types. The last row ends in padding."""
        tokens = np.random.default_rng(0).integers(1000, 30000, (self.batch, self.tokens))
        tokens[-1, -2:] = 0
        return [tokens, (tokens != 0).astype(np.int64), np.zeros_like(tokens)]

    def sizes(self) -> dict[str, int]:
        return {"batch_size": self.batch, "sequence_length": self.tokens}

    def onnx_file(self) -> Path:
        return _download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")

    def torch_module(self) -> Any:
        from transformers import AutoModel

        return AutoModel.from_pretrained(self.REPOSITORY, add_pooling_layer=False).eval()

    def cost(self) -> Cost:
        rows, parameters = self.batch * self.tokens, self.LAYERS * 12 * self.WIDTH**2
        attention = self.LAYERS * 2 * self.tokens * self.WIDTH
        states = 4 * rows * self.WIDTH
        return Cost(2 * rows * (parameters + attention), 4 * parameters + states, states)


@dataclass(frozen=True)
class ResNet18(Published):
    REPOSITORY = "timm/resnet18.a1_in1k"
    SIDE = 224

    @property
    def name(self) -> str:
        return f"resnet18 batch {self.batch}"

    def inputs(self) -> list[Array]:
        shape = self.batch, 3, self.SIDE, self.SIDE
        return [np.random.default_rng(0).standard_normal(shape, np.float32)]

    def sizes(self) -> dict[str, int]:
        return {"batch": self.batch}

    def onnx_file(self) -> Path:
        def export(path: Path) -> None:
            import torch

            example = tuple(map(torch.from_numpy, self.inputs()))
            names = {"input_names": ["image"], "dynamic_axes": {"image": {0: "batch"}}}
            torch.onnx.export(self.torch_module(), example, path, dynamo=False, **names)

        return store.kept("resnet18.onnx", self.REPOSITORY, export)

    def torch_module(self) -> Any:
        import timm

        return timm.create_model(self.REPOSITORY.removeprefix("timm/"), pretrained=True).eval()

    def cost(self) -> Cost:
        strides = {
            "conv1": 2,
            "layer1": 4,
            "layer2": 8,
            "layer3": 16,
            "layer4": 32,
            "fc": self.SIDE,
        }
        factors = {name: x for name, x in self.weights().items() if x.ndim > 1}
        products = sum(
            x.size * (self.SIDE // strides[name.partition(".")[0]]) ** 2
            for name, x in factors.items()
        )
        read = sum(x.nbytes for x in [*factors.values(), *self.inputs()])
        return Cost(2 * self.batch * products, read, 4 * self.batch * len(factors["fc.weight"]))


MODELS: list[MiniLM | ResNet18] = [MiniLM(1, tokens=16), MiniLM(32, tokens=128), ResNet18(1)]
