"""A file of named arrays that is mapped, not read: a shard touches only its own slice."""

import mmap
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ab_assets import documents
from ab_assets.atomic import replacing
from ab_assets.documents import Document

Arrays = dict[str, NDArray[Any]]
_ALIGNMENT = 64


def _padding(size: int) -> int:
    return -size % _ALIGNMENT


def save(path: Path, arrays: Arrays, notes: Document) -> int:
    """The header's length in 8 bytes, the header as JSON, then the arrays. Returns the file's size."""
    layout, offset = {}, 0
    for name, array in arrays.items():
        layout[name] = (array.dtype.str, len(array), offset)
        offset += array.nbytes + _padding(array.nbytes)
    header = documents.encode({"arrays": layout, "notes": notes})
    header += b" " * _padding(8 + len(header))
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        for array in arrays.values():
            file.write(np.ascontiguousarray(array).data)
            file.write(bytes(_padding(array.nbytes)))
    return 8 + len(header) + offset


def load(path: Path) -> tuple[Arrays, Document]:
    try:
        with path.open("rb") as file:
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        start = 8 + int.from_bytes(content[:8], "little")
        header = documents.decode(content[8:start], path)
        layout = header["arrays"].items()
        arrays = {name: np.frombuffer(content, kind, count, start + offset) for name, (kind, count, offset) in layout}
    except (ValueError, FileNotFoundError):
        raise documents.DamagedError(f"{path} is damaged or gone. Restore the region's store.") from None
    return arrays, header["notes"]
