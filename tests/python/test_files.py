"""Array files as NumPy and Python's zipfile write them."""

import io
import zipfile

import numpy as np
import pytest

import kiln


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


@pytest.mark.parametrize("suffix", [".npy", ""])
@pytest.mark.parametrize("zip64", [False, True])
@pytest.mark.parametrize(
    "method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]
)
def test_an_npz_file_reads_as_in_numpy(tmp_path, method, zip64, suffix):
    path = tmp_path / "arrays.npz"
    arrays = {
        "noise": np.random.default_rng(0).random((300, 200)),
        "zéros": np.zeros(1 << 20, np.int8),
        "empty": np.zeros(0, np.float32),
    }
    with zipfile.ZipFile(path, "w", method) as archive:
        archive.writestr("notes", "no array")
        for name, array in arrays.items():
            with archive.open(name + suffix, "w", force_zip64=zip64) as member:
                member.write(npy(array))
    with np.load(path) as theirs:
        for name in arrays:
            ours = kiln.load_array(path, name=name)
            np.testing.assert_array_equal(ours, theirs[name], strict=True)


def test_every_spelling_of_a_type_means_what_it_does_in_numpy(tmp_path):
    names = [name for name in np.sctypeDict if name != "a"]
    codes = [order + code for order in ("", "<", ">", "=") for code in "?bBhHiIlLqQnNpPefd"]
    path = tmp_path / "a.npy"
    for spelling in [*names, *codes]:
        dtype = np.dtype(spelling)
        # Importing ml_dtypes adds its own types to NumPy's table.
        if dtype.kind not in "biuf" or dtype.itemsize > 8 or dtype.type.__module__ != "numpy":
            continue
        with path.open("wb") as file:
            header = {"descr": spelling, "fortran_order": False, "shape": (3,)}
            np.lib.format.write_array_header_1_0(file, header)
            file.write(np.array([0, 1, 100]).astype(dtype).tobytes())
        assert kiln.load_array(path).tolist() == np.load(path).tolist(), spelling
