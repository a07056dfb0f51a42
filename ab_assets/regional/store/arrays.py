"""Arrow IPC streams with a checksum after their end. They are mapped, not read: a shard touches only its slice."""

from functools import lru_cache
from pathlib import Path
from typing import IO, Any

import numpy as np
import orjson
import xxhash
from numpy.typing import NDArray

from ab_assets.atomic import replacing
from ab_assets.documents import DamagedError, Document
from ab_assets.errors import InputError
from ab_assets.fingerprints import quick_checksum

Arrays = dict[str, NDArray[Any]]
_CHECKSUM_SIZE = 32

# pyarrow is imported where it is used, since `status` needs none of this.


class StoreWriteError(InputError):
    """The store's disk is full or read-only. No data file is to blame."""


class _Summed:
    """A file that adds up the checksum of what is written to it."""

    closed = False

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.checksum = file, xxhash.xxh3_128()

    def write(self, content: bytes) -> int:
        self.checksum.update(content)
        return self.file.write(content)


def write_batch(path: Path, batch: Any) -> str:
    """Writes one Arrow record batch, and returns its checksum."""
    import pyarrow

    try:
        with replacing(path) as scratch, scratch.open("wb") as file:
            summed = _Summed(file)
            with pyarrow.ipc.new_stream(summed, batch.schema) as stream:
                stream.write_batch(batch)
            file.write(summed.checksum.hexdigest().encode())
    except OSError as error:
        raise StoreWriteError(f"Cannot write in {path.parent}: {error.strerror}. Mend that, and run again.") from None
    return summed.checksum.hexdigest()


def read_batch(path: Path) -> Any:
    """The record batch that `write_batch` wrote. Raises `DamagedError` if the file is gone or has changed."""
    import pyarrow

    if not intact_checksum(path):
        raise DamagedError(f"{path} is damaged or gone.")
    return pyarrow.ipc.open_stream(_mapped(path)).read_next_batch()


def intact_checksum(path: Path) -> str | None:
    """The checksum at the file's end, if the file is there and matches it."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return _checked(path, status.st_size, status.st_ctime_ns) if status.st_size > _CHECKSUM_SIZE else None


@lru_cache(maxsize=2**16)  # every shard of every experiment opens the same files
def _checked(path: Path, *_stamp: int) -> str | None:
    content = memoryview(_mapped(path))
    checksum = quick_checksum(content[:-_CHECKSUM_SIZE])
    return checksum if checksum.encode() == bytes(content[-_CHECKSUM_SIZE:]) else None


def _mapped(path: Path) -> Any:
    """The file as an Arrow buffer. Python's own maps would each keep a file open, and a day may have thousands."""
    import pyarrow

    with pyarrow.memory_map(str(path)) as file:
        return file.read_buffer()


def to_arrow(values: NDArray[Any]) -> Any:
    """An Arrow array of the same numbers. `pyarrow.array` would import pandas."""
    import pyarrow

    content = np.packbits(values, bitorder="little") if values.dtype == bool else np.ascontiguousarray(values)
    kind = pyarrow.from_numpy_dtype(values.dtype)
    return pyarrow.Array.from_buffers(kind, len(values), [None, pyarrow.py_buffer(content)])


def to_numpy(array: Any) -> NDArray[Any]:
    """A view of an Arrow array without NULLs. Its own `to_numpy` would import pandas."""
    if array.type.bit_width > 1:
        return np.from_dlpack(array)
    bits = np.unpackbits(np.frombuffer(array.buffers()[1], np.uint8), bitorder="little")
    return bits[array.offset : array.offset + len(array)].view(bool)


def save(path: Path, arrays: Arrays, notes: Document) -> None:
    """Writes arrays of any lengths as one row of lists."""
    import pyarrow

    lists = [pyarrow.LargeListArray.from_arrays(to_arrow(np.array([0, len(a)])), to_arrow(a)) for a in arrays.values()]
    write_batch(path, pyarrow.RecordBatch.from_arrays(lists, list(arrays), metadata={"notes": orjson.dumps(notes)}))


def load(path: Path) -> tuple[Arrays, Document]:
    """The arrays and notes that `save` wrote."""
    batch = read_batch(path)
    arrays = {name: to_numpy(batch.column(name).values) for name in batch.schema.names}
    return arrays, orjson.loads(batch.schema.metadata[b"notes"])
