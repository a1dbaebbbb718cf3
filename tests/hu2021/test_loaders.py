import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd
import pytest

import bayesmeta as bm
from bayesmeta.hu2021.studies import FILES


@pytest.fixture
def repository(folder, tmp_path):
    """The authors' files, laid out as in their repository."""
    for relative, _ in FILES.values():
        path = tmp_path / "repository" / "studies" / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(folder / "original" / path.name, path)
    return tmp_path / "repository"


@pytest.fixture
def download(repository, tmp_path, monkeypatch):
    """`load`, from a loopback server of that repository. `download.requests` lists what it was asked for."""

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            load.requests.append(self.path)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=repository)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        load = partial(bm.hu2021.load, url=f"http://127.0.0.1:{server.server_port}", cache=tmp_path / "cache")
        load.requests = []
        yield load
        server.shutdown()


@pytest.mark.parametrize("name", FILES)
def test_a_download_equals_the_published_table(name, download, folder):
    loaded, expected = download(name), pd.read_csv(folder / f"{name}.csv")
    as_text = dict.fromkeys(loaded.select_dtypes("category"), "str")
    pd.testing.assert_frame_equal(loaded.astype(as_text), expected, check_dtype=False, rtol=0, atol=1e-6)


@pytest.mark.parametrize("name", FILES)
def test_a_folder_may_be_flat_or_the_repository(name, study, repository):
    for place in (repository, str(repository / "studies")):
        pd.testing.assert_frame_equal(bm.hu2021.load(name, place), study(name))


def test_a_file_is_downloaded_once_unless_the_kept_copy_is_damaged(download, tmp_path):
    first = download("study1")
    assert download("study1").equals(first) and download.requests == ["/studies/study1/data_study1.mat"]
    (tmp_path / "cache" / "data_study1.mat").write_bytes(b"cut short")
    assert download("study1").equals(first) and len(download.requests) == 2


def test_a_changed_file_is_refused_and_not_kept(download, repository, tmp_path):
    shutil.copyfile(repository / "studies" / FILES["study3"][0], repository / "studies" / FILES["study1"][0])
    with pytest.raises(bm.InputError, match="does not match"):
        download("study1")
    assert not list((tmp_path / "cache").iterdir())
    with pytest.raises(bm.InputError, match="checksum differs"):
        bm.hu2021.load("study1", repository)


def test_a_missing_file_or_name_is_explained(download, repository):
    (repository / "studies" / FILES["study4"][0]).unlink()
    with pytest.raises(bm.InputError, match=r"(?s)404.*set folder"):
        download("study4")
    with pytest.raises(bm.InputError, match=Path(FILES["study4"][0]).name):
        bm.hu2021.load("study4", repository)
    with pytest.raises(bm.InputError, match="study2_exp1"):
        download("study2")
