"""Writes sound inputs for each parser into FOLDER/PARSER, for libFuzzer to start from."""

import io
import json
import re
import struct
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
ARRAYS = [
    np.arange(6, dtype=kind).reshape(shape, order=order)
    for kind in ("<f4", ">f8", "<f2", "i1", ">u2", "<u4", "<i8", "<u8")
    for shape, order in (((6,), "C"), ((2, 3), "F"))
] + [np.array(True), np.zeros((0, 3))]


def files(pattern):
    folders = ("samples", "tests")
    return [path.read_bytes() for folder in folders for path in (ROOT / folder).rglob(pattern)]


def listings(language):
    pages = b"".join(page.read_bytes() for page in (ROOT / "docs").glob("*.md"))
    return re.findall(b"```" + language + b"\n(.*?)```", pages, re.DOTALL)


def written(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def npy(array, version):
    return written(lambda file: np.lib.format.write_array(file, array, (version, 0)))


def npz(array, save):
    return written(lambda file: save(file, first=array, second=array.T))


def safetensors(kind, width):
    header = {
        "__metadata__": {"format": "pt"},
        "a": {"dtype": kind, "shape": [2, 3], "data_offsets": [0, 6 * width]},
        "b": {"dtype": kind, "shape": [], "data_offsets": [6 * width, 7 * width]},
    }
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + bytes(range(7 * width))


SEEDS = {
    "program": files("*.kiln") + listings(b"kiln"),
    "schedule": files("*.schedule") + listings(b"schedule"),
    "tunings": files("tunings.json"),
    "npy": [npy(array, version) for array in ARRAYS for version in (1, 2, 3)],
    "npz": [npz(array, save) for array in ARRAYS for save in (np.savez, np.savez_compressed)],
    "safetensors": [
        safetensors(*kind) for kind in (("F32", 4), ("BF16", 2), ("I64", 8), ("BOOL", 1))
    ],
}

for parser, seeds in SEEDS.items():
    folder = Path(sys.argv[1], parser)
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (folder / f"seed-{number}").write_bytes(seed)
