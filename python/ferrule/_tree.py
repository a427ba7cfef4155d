"""Nested tuples, lists, dicts and dataclasses, as a flat list of leaves and a structure."""

import dataclasses
from collections.abc import Iterator
from typing import Any

# None for a leaf; else the type, the keys or fields, and the children's structures.
Structure = tuple[type, tuple[Any, ...], tuple[Any, ...]] | None


def flatten(tree: Any, leaves: list[Any]) -> Structure:
    """Append the leaves of `tree`, and give its structure, which is hashable."""
    kind = type(tree)
    if kind is tuple or kind is list or (isinstance(tree, tuple) and hasattr(tree, "_fields")):
        return kind, (), tuple([flatten(item, leaves) for item in tree])
    if isinstance(tree, dict):
        return kind, tuple(tree), tuple([flatten(item, leaves) for item in tree.values()])
    if dataclasses.is_dataclass(kind) and kind.__module__.partition(".")[0] != "ferrule":
        names = tuple(field.name for field in dataclasses.fields(tree))
        return kind, names, tuple([flatten(getattr(tree, name), leaves) for name in names])
    leaves.append(tree)
    return None


def unflatten(structure: Structure, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    kind, keys, children = structure
    items = [unflatten(child, leaves) for child in children]
    if kind is tuple or kind is list:
        return kind(items)
    if issubclass(kind, tuple):
        return kind(*items)
    if issubclass(kind, dict):
        mapping = kind()
        mapping.update(zip(keys, items, strict=True))
        return mapping
    # Not through the constructor, whose checks are not written for traced values.
    record: object = object.__new__(kind)
    for name, item in zip(keys, items, strict=True):
        object.__setattr__(record, name, item)
    return record
