"""Writes what torch.save writes, without torch."""

import pickle
import struct
import zipfile
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np

_MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
_STORAGE_TYPES = {"F32": "FloatStorage", "F16": "HalfStorage", "BF16": "BFloat16Storage"}


@dataclass(frozen=True)
class View:
    """A tensor: `values` is a view of the flat `storage`. The elements are integers that hold their bits."""

    type: str
    storage: np.ndarray
    values: np.ndarray


def _plain(value: object) -> bytes:
    """The opcodes that push a string, or a tuple of numbers. Their memo is never read."""
    return pickle.dumps(value, protocol=2)[2:-1]


def _state_dict(views: dict[str, View], older: bool) -> tuple[bytes, dict[str, np.ndarray]]:
    keys: dict[int, str] = {}
    storages = {}
    opcodes = b"\x80\x02ccollections\nOrderedDict\n)R("
    for name, view in views.items():
        key = keys.setdefault(id(view.storage), str(len(keys)))
        storages[key] = view.storage
        size = view.storage.itemsize
        offset = (view.values.ctypes.data - view.storage.ctypes.data) // size
        strides = tuple(stride // size for stride in view.values.strides)
        storage = _plain("storage") + f"ctorch\n{_STORAGE_TYPES[view.type]}\n".encode()
        storage += _plain(key) + _plain("cpu") + _plain(view.storage.size) + (b"N" if older else b"")
        opcodes += _plain(name) + b"ctorch._utils\n_rebuild_tensor_v2\n((" + storage + b"tQ"
        opcodes += _plain(offset) + _plain(view.values.shape) + _plain(strides)
        opcodes += _plain(False) + b"ccollections\nOrderedDict\n)RtR"
    return opcodes + b"u.", storages


def write_zip_form(path: Path, views: dict[str, View], compression: int = zipfile.ZIP_STORED) -> None:
    state_dict, storages = _state_dict(views, older=False)
    with zipfile.ZipFile(path, "w", compression) as archive:
        archive.writestr("archive/data.pkl", state_dict)
        for key, storage in storages.items():
            archive.writestr(f"archive/data/{key}", storage.tobytes())
        archive.writestr("archive/version", "3\n")


def write_zip64_form(path: Path, views: dict[str, View]) -> None:
    """Every size and offset is in a 64-bit field, as those past 4 GiB are."""
    with mock.patch("zipfile.ZIP64_LIMIT", 1):
        write_zip_form(path, views)


def write_older_form(path: Path, views: dict[str, View]) -> None:
    state_dict, storages = _state_dict(views, older=True)
    machine = {"protocol_version": 1001, "little_endian": True, "type_sizes": {"int": 4}}
    keys = sorted(storages)
    with path.open("wb") as file:
        for value in (_MAGIC_NUMBER, 1001, machine):
            pickle.dump(value, file, protocol=2)
        file.write(state_dict)
        pickle.dump(keys, file, protocol=2)
        for key in keys:
            file.write(struct.pack("<q", storages[key].size) + storages[key].tobytes())
