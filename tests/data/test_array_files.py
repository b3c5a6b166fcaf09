import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

from cvxlite.data import load, write_atomically
from cvxlite.errors import Error

MATRIX = np.array([[1.5, 0, 2], [0, -3, 0]])


def test_numpy_files(tmp_path):
    np.save(tmp_path / "a.npy", np.array([3, 200], dtype=np.uint8))
    assert (-load(tmp_path / "a.npy")).tolist() == [-3, -200]
    np.savez(tmp_path / "a.npz", A=MATRIX, lam=0.5, note="text")
    assert {name: array.tolist() for name, array in load(tmp_path / "a.npz").items()} == {
        "A": MATRIX.tolist(),
        "lam": 0.5,
    }
    sp.save_npz(tmp_path / "s.npz", sp.coo_array(MATRIX))
    assert load(tmp_path / "s.npz").toarray().tolist() == MATRIX.tolist()


def test_matlab_files(tmp_path):
    content = {"A": MATRIX, "S": sp.csc_array(MATRIX), "y": [1.0, 2.0], "r": 3.0, "mask": [True, False], "note": "a"}
    scipy.io.savemat(tmp_path / "a.mat", content)
    arrays = load(tmp_path / "a.mat")
    assert set(arrays) == set(content) - {"note"}
    assert arrays["A"].tolist() == arrays["S"].toarray().tolist() == MATRIX.tolist()
    assert (arrays["y"].tolist(), arrays["r"].tolist(), arrays["mask"].dtype) == ([1, 2], 3, bool)


def test_matrix_market(tmp_path):
    path = tmp_path / "a.mtx"
    path.write_text("%%MatrixMarket matrix coordinate real symmetric\n2 2 2\n1 1 4\n2 1 -1\n")
    assert load(path).toarray().tolist() == [[4, -1], [-1, 0]]
    path.write_text("%%MatrixMarket matrix coordinate real general\n1000000000000 2 1\n1 1 4\n")
    with pytest.raises(Error, match="the limit is"):
        load(path)


@pytest.mark.parametrize(("array", "cause"), [(np.array([{}]), "allow_pickle"), (np.array([1j]), "not real")])
def test_only_real_numbers_are_loaded(tmp_path, array, cause):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(Error, match=cause):
        load(tmp_path / "a.npy")


@pytest.mark.parametrize("suffix", ["npy", "npz", "mat", "mtx", "xlsx", "parquet", "csv.gz", "pkl"])
def test_a_missing_or_damaged_file_is_an_error(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    with pytest.raises(Error, match=f"a.{suffix}"):
        load(path)
    path.write_text("something else")
    with pytest.raises(Error, match=f"a.{suffix}"):
        load(path)


def test_a_pattern_is_not_expanded(tmp_path):
    (tmp_path / "a.csv").write_text("1,2\n")
    with pytest.raises(Error, match="cannot read"):
        load(tmp_path / "*.csv")


def test_writing_follows_links_and_keeps_permissions(tmp_path):
    path, link = tmp_path / "out.txt", tmp_path / "link.txt"
    write_atomically(path, "old")
    path.chmod(0o600)
    link.symlink_to(path)
    write_atomically(link, "né")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == ("né".encode(), 0o600)
    assert set(tmp_path.iterdir()) == {path, link}


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "out.txt"
    path.write_text("old")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(Error, match="No space left"):
        write_atomically(path, "new")
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


@pytest.mark.parametrize(
    ("field", "entry"), [("real", "1 1 1,5\n"), ("real", "1 1 1.5E"), ("real", "1 1 2 3\n"), ("integer", "1 1 1.5\n")]
)
def test_a_matrix_market_entry_is_read_whole_or_not_at_all(tmp_path, field, entry):
    (tmp_path / "a.mtx").write_text(f"%%MatrixMarket matrix coordinate {field} general\n% a note\n2 2 1\n{entry}")
    with pytest.raises(Error, match="line 4"):
        load(tmp_path / "a.mtx")


def test_pickled_entries_are_left_out(tmp_path):
    np.savez(tmp_path / "a.npz", y=[1.5], notes=np.array([{}]))
    assert list(load(tmp_path / "a.npz")) == ["y"]
