"""The cache of compiled code never stops a run, and never serves stale code."""

import os
import subprocess
import sys

import pytest

MODULE = "from bayesmeta.numerics.jit import jit\n\n@jit\ndef add(x):\n    return x + {}\n"
PROGRAM = "import sums; print(sums.add(1), sum(sums.add.stats.cache_hits.values()))"


@pytest.fixture
def run(tmp_path):
    """The result of a compiled function in a new process, and whether it came from the cache."""
    (tmp_path / "sums.py").write_text(MODULE.format(1))

    def result(before="", cache="cache", **variables):
        variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / cache)} | variables
        command = [sys.executable, "-B", "-c", f"{before}\n{PROGRAM}"]
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return tuple(map(int, done.stdout.split()))

    return result


def test_damaged_files_are_compiled_again(run, tmp_path):
    assert [run(), run()] == [(2, 0), (2, 1)]
    (path,) = (tmp_path / "cache").rglob("*.bin")
    for damage in b"", path.read_bytes()[:-900] + bytes(900):
        path.write_bytes(damage)
        assert run() == (2, 0)
    assert run() == (2, 1)


def test_code_is_compiled_again_after_an_edit_and_for_another_processor(run, tmp_path):
    assert run() == (2, 0)
    times = (tmp_path / "sums.py").stat()
    (tmp_path / "sums.py").write_text(MODULE.format(5))
    os.utime(tmp_path / "sums.py", ns=(times.st_atime_ns, times.st_mtime_ns))
    assert run() == run(NUMBA_CPU_NAME="generic") == run("import numba; numba.__version__ += '+other'") == (6, 0)


def test_a_folder_that_cannot_be_made(run):
    assert run(cache="sums.py/cache") == (2, 0)


@pytest.mark.skipif(sys.platform == "win32", reason="sets a POSIX limit")
def test_a_disk_that_fills_up(run, tmp_path):
    assert run("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))") == (2, 0)
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
