"""Fits an image with 2-D Gaussians, whose number changes as it goes, and writes a PNG."""

import argparse
import struct
import zlib
from pathlib import Path
from typing import Any

import torch

import ferrule
from ferrule.torch import CustomOpLibrary

kernels = CustomOpLibrary(Path(__file__).with_name("splat_kernels.py"))


def remember(ctx: Any, inputs: Any, output: Any) -> None:
    ctx.save_for_backward(inputs[0])


def backward(ctx: Any, image_gradient: torch.Tensor) -> Any:
    return kernels.draw_backward.functional(*ctx.saved_tensors, image_gradient), image_gradient


kernels.draw.register_autograd(backward, setup_context=remember)

# The columns of the parameters: the centre, the logarithms of two radii, an angle and the colour.
CENTRE, RADII, ANGLE, COLOUR = slice(0, 2), slice(2, 4), 4, slice(5, 8)
LEARNING_RATES = torch.tensor([0.3, 0.3, 0.04, 0.04, 0.06, 0.015, 0.015, 0.015])


def render(parameters: torch.Tensor, background: torch.Tensor) -> torch.Tensor:
    first, second = torch.exp(-2 * parameters[:, RADII]).T
    cos, sin = parameters[:, ANGLE].cos(), parameters[:, ANGLE].sin()
    a, c = first * cos**2 + second * sin**2, first * sin**2 + second * cos**2
    inverse = torch.stack([a, (first - second) * cos * sin, c], dim=1)
    gaussians = torch.cat([parameters[:, CENTRE], inverse, parameters[:, COLOUR]], dim=1)
    return kernels.draw.functional(gaussians, background)


def sunset(size: int) -> torch.Tensor:
    y, x = torch.meshgrid([torch.linspace(0, 1, size)] * 2, indexing="ij")
    image = torch.stack([0.3 + 0.9 * y, 0.3 + 0.3 * y, 0.7 - 0.6 * y], dim=-1)
    image[(x - 0.65) ** 2 + (y - 0.45) ** 2 < 0.02] = torch.tensor([1.0, 0.9, 0.5])
    image[y > 0.5 + 0.8 * (x - 0.25).abs()] = torch.tensor([0.25, 0.2, 0.35])
    image[y > 0.8 + 0.05 * torch.sin(9 * x)] = torch.tensor([0.05, 0.25, 0.15])
    return image.clamp(0, 1)


def new_gaussians(missing: torch.Tensor, count: int, radius: float) -> torch.Tensor:
    """At the pixels where most is missing, by chance."""
    pixels = torch.multinomial(missing.square().sum(-1).flatten() + 1e-9, count)
    y, x = torch.unravel_index(pixels, missing.shape[:2])
    parameters = torch.zeros(count, 8)
    parameters[:, CENTRE] = torch.stack([x, y], dim=1)
    parameters[:, RADII] = torch.log(radius * (0.7 + 0.6 * torch.rand(count, 2)))
    parameters[:, COLOUR] = 0.3 * missing[y, x]
    return parameters


def fit(target: torch.Tensor, rounds: int, steps: int) -> torch.Tensor:
    background = target.mean(dim=(0, 1)).expand_as(target).contiguous()
    image, parameters = background, torch.zeros(0, 8)
    for number in range(rounds):
        visible = parameters[parameters[:, COLOUR].abs().amax(dim=1) > 0.02]
        added = new_gaussians(target - image, 24 + 8 * number, len(target) / (8 + 8 * number))
        scaled = (torch.cat([visible, added]) / LEARNING_RATES).requires_grad_()
        optimiser = torch.optim.Adam([scaled], lr=1, eps=1e-12)
        for step in range(steps):
            optimiser.param_groups[0]["lr"] = 1 - step / steps
            optimiser.zero_grad()
            image = render(scaled * LEARNING_RATES, background)
            loss = (image - target).square().mean()
            loss.backward()
            optimiser.step()
        image, parameters = image.detach(), scaled.detach() * LEARNING_RATES
        print(f"{len(parameters):4} Gaussians: {-10 * loss.detach().log10():.1f} dB")
    return image


def write_png(path: Path, image: torch.Tensor) -> None:
    def chunk(kind: bytes, data: bytes) -> bytes:
        checksum = zlib.crc32(kind + data)
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", checksum)

    rows = (image.clamp(0, 1) * 255).round().byte().numpy()
    header = struct.pack(">IIBBBBB", image.shape[1], image.shape[0], 8, 2, 0, 0, 0)
    pixels = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", nargs="?", type=Path, default=Path("splat.png"))
    parser.add_argument("--size", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--steps", type=int, default=60, help="in each round")
    arguments = parser.parse_args()

    torch.manual_seed(0)
    target = sunset(arguments.size)
    image = fit(target, arguments.rounds, arguments.steps)
    write_png(arguments.output, torch.cat([target, image], dim=1))
    print(f"wrote the image and its fit to {arguments.output}")
    print(
        f"{ferrule.stats()['compiles']} compilations: a forward and a backward one, unless cached"
    )


if __name__ == "__main__":
    main()
