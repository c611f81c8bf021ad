"""The objects in films, as COCO's annotations for detection and instance segmentation."""

import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.errors import InputError
from rayfarm_core.film.files import atomic_write
from rayfarm_core.film.stored import Film

Json = dict[str, Any]
NEEDS_OBJECT_IDS = "annotations need the object_id pass: add it to render.passes"
_DEFAULT_CATEGORY = "object"  # Of every object, in a scene with no classes.


class CocoImage(NamedTuple):
    film: Film
    fields: Json  # `file_name`, and what else tells the image from the others.


def write_annotations(images: Iterable[CocoImage], path: Path, info: Mapping[str, Any]) -> None:
    """Write the file atomically, with one film in memory at a time. Raises InputError."""
    categories: dict[str, int] = {}
    with (
        atomic_write(path) as partial,
        partial.open("w") as file,
        tempfile.TemporaryFile("w+", dir=path.parent) as listed,
    ):
        file.write(f'{{"info": {json.dumps(info)}, "licenses": [], "annotations": [')
        count = 0
        for number, (film, fields) in enumerate(images, start=1):
            if "object_id" not in film.info.passes:
                raise InputError(f"{fields['file_name']}: {NEEDS_OBJECT_IDS}")
            for annotation in _annotations(film, categories):
                count += 1
                entry = {"id": count, "image_id": number} | annotation
                file.write("," * (count > 1) + f"\n{json.dumps(entry)}")
            entry = {"id": number, "width": film.info.width, "height": film.info.height} | fields
            entry["camera"] = film.info.metadata.get("camera")
            listed.write("," * (number > 1) + f"\n{json.dumps(entry)}")
        file.write('], "images": [')
        listed.seek(0)
        file.writelines(listed)
        table = [{"id": n, "name": name, "supercategory": ""} for name, n in categories.items()]
        file.write(f'],\n"categories": {json.dumps(table)}}}\n')


def _annotations(film: Film, categories: dict[str, int]) -> Iterator[Json]:
    """Describe each object that is seen and has a class. Add the film's classes to `categories`."""
    metadata = film.info.metadata
    classes = metadata.get("classes", {})
    names = metadata.get("class_names") or list(classes.values())
    for name in names or [_DEFAULT_CATEGORY]:
        categories.setdefault(name, len(categories) + 1)
    strips = [(each["object_id"].copy(), each["class_id"].copy()) for each in film.strips()]
    object_ids, class_ids = map(np.concatenate, zip(*strips, strict=True))
    height, width = object_ids.shape
    for number, starts, ends in _runs_by_id(object_ids):
        pose = dict(metadata.get("poses", {}).get(str(number), {}))
        in_pass = classes.get(str(class_ids[starts[0] % height, starts[0] // height]))
        name = pose.pop("class_name", in_pass) if names else _DEFAULT_CATEGORY
        if name is not None:
            counts = np.diff(np.r_[0, np.c_[starts, ends].ravel(), height * width]).tolist()
            yield {
                "category_id": categories[name],
                "iscrowd": 0,
                "area": int((ends - starts).sum()),
                "bbox": _box(starts, ends, height),
                "segmentation": {"size": [height, width], "counts": _compressed(counts)},
                "object_id": number,
                "name": metadata.get("objects", {}).get(str(number)),
            } | pose


def _runs_by_id(ids: NDArray[Any]) -> Iterator[tuple[int, NDArray[Any], NDArray[Any]]]:
    """Yield each id but 0, with where its runs start and end, column after column."""
    flat = ids.ravel(order="F")
    starts = np.r_[0, np.flatnonzero(flat[1:] != flat[:-1]) + 1]
    ends, values = np.r_[starts[1:], flat.size], flat[starts]
    order = np.argsort(values, kind="stable")
    for runs in np.split(order, np.flatnonzero(np.diff(values[order])) + 1):
        if number := int(values[runs[0]]):
            yield number, starts[runs], ends[runs]


def _box(starts: NDArray[Any], ends: NDArray[Any], height: int) -> list[int]:
    (first_x, first_y), (last_x, last_y) = divmod(starts, height), divmod(ends - 1, height)
    wraps = (first_x != last_x).any()
    top, bottom = (0, height - 1) if wraps else (first_y.min(), last_y.max())
    return [int(n) for n in (first_x[0], top, last_x[-1] - first_x[0] + 1, bottom - top + 1)]


def _compressed(counts: list[int]) -> str:
    """Code run lengths as COCO does: each less the last but one, in signed groups of five bits."""
    counts = counts if counts[-1] else counts[:-1]
    text = bytearray()
    for index, count in enumerate(counts):
        rest, more = count - (counts[index - 2] if index > 2 else 0), True
        while more:
            group, rest = rest & 31, rest >> 5
            more = rest != (-1 if group & 16 else 0)
            text.append(48 + group + 32 * more)
    return text.decode()
