"""Tells a model's nodes and parts apart, in a way that holds in every pose."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from rayfarm_core.importers.parts import ModelPart


class Node(NamedTuple):
    path: tuple[str, ...] = ()  # Of names, from the model's root.
    number: int = 1  # Among the nodes with that path.

    def full_name(self, object_name: str) -> str:
        return "/".join((object_name, *self.path)) + (f".{self.number}" if self.number > 1 else "")


def part_keys(parts: Sequence[ModelPart]) -> list[Hashable]:
    seen: Counter[Hashable] = Counter()
    keys: list[Hashable] = []
    for part in parts:
        seen[name := (tuple(part.names), part.material)] += 1
        keys.append((name, seen[name]))
    return keys


def nodes_at_rest(parts: Sequence[ModelPart]) -> list[Node]:
    """Parts with one path are of one node if they are placed alike."""
    places: dict[tuple[str, ...], dict[bytes, int]] = {}
    nodes = []
    for part in parts:
        numbers = places.setdefault(path := tuple(part.names), {})
        number = numbers.setdefault(part.to_model.tobytes(), len(numbers) + 1)
        nodes.append(Node(path, number) if path else Node())
    return nodes


def posed_nodes(at_rest: Sequence[ModelPart], posed: Sequence[ModelPart]) -> list[Node]:
    by_key = dict(zip(part_keys(at_rest), nodes_at_rest(at_rest), strict=True))
    keyed = zip(part_keys(posed), posed, strict=True)
    return [by_key.get(key, Node(tuple(part.names))) for key, part in keyed]
