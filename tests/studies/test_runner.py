"""Seeds, the store, and what happens when a study is killed or loses a worker."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import nullcontext

import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster

import bayesmeta as bm
from bayesmeta.cli import main
from bayesmeta.posterior.maximum_likelihood import Maxima
from bayesmeta.studies.workers import finishing

STUDY = {"model": "mpt", "equations": "2ht", "restrict": "Dn=Do", "values": {"Dn": 0.5, "g": 0.4}}
STUDY |= {"participants": 5, "trials": 40, "replicates": 10, "seed": 3, "draws": 100, "max_draws": 100}
QUICK = STUDY | {"methods": "ml", "replicates": 3, "workers": 1}
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}


def assert_same(found, expected):
    assert list(found.tables) == list(expected.tables)
    for name, table in expected.tables.items():
        pd.testing.assert_frame_equal(found.tables[name], table, check_exact=True)


def kept(store):
    return len(list(store.glob("*/*.json")))


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def stop_part_way(folder, more, stop):
    """Run a script that has no main guard and would go on for long, and stop it once four replicates are kept."""
    script, store = folder / "script.py", folder / "store"
    options = STUDY | more | {"store": str(store), "replicates": 400}
    client = "options['client'] = __import__('distributed').Client(options['client'])\n" * ("client" in more)
    script.write_text(f"import bayesmeta\noptions = {options!r}\n{client}bayesmeta.studies.recovery(**options)\n")
    with subprocess.Popen([sys.executable, script], start_new_session=True, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: kept(store) >= 4 or process.poll() is not None)
            children = psutil.Process(process.pid).children(recursive=True)
            stop(process)
            assert process.wait(60) != 0
        finally:
            process.kill()
    wait_until(lambda: not any(map(is_alive, children)))
    return store, children


@pytest.fixture(scope="module")
def straight():
    return bm.studies.recovery(**STUDY, workers=1)


@pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals")
@pytest.mark.parametrize(
    "stop", [subprocess.Popen.kill, lambda process: os.killpg(process.pid, signal.SIGINT)], ids=["kill", "ctrl-c"]
)
def test_a_stopped_study_leaves_no_workers_and_resumes_to_the_same_tables(tmp_path, straight, stop):
    store, children = stop_part_way(tmp_path, {"workers": 2}, stop)
    assert len(children) >= 2
    resumed = bm.studies.recovery(**STUDY, store=store, workers=1)
    assert 0 < resumed.resumed < STUDY["replicates"]
    assert_same(resumed, straight)


@pytest.mark.parametrize("deaths", [1, 99])
def test_the_jobs_of_a_killed_worker_run_again_but_not_for_ever(deaths, tmp_path):
    def work(job):
        if job == 2 and len(list(tmp_path.iterdir())) < deaths:
            (tmp_path / str(os.getpid())).touch()
            os._exit(9)
        return -job

    with pytest.raises(bm.InputError, match="--workers") if deaths > 1 else nullcontext():
        assert sorted(finishing(work, range(5), 2, None)) == [(job, -job) for job in range(5)]


def test_a_killed_study_resumes_on_dask_while_a_worker_is_lost(tmp_path, straight):
    with LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster, Client(cluster) as client:
        store, _ = stop_part_way(tmp_path, {"client": cluster.scheduler_address}, subprocess.Popen.kill)
        wait_until(lambda: not any(client.processing().values()))
        pids, before, lost = client.run(os.getpid), kept(store), []

        def lose_a_busy_worker():
            wait_until(lambda: any(client.processing().values()))
            lost.append(max(client.processing().items(), key=lambda item: len(item[1]))[0])
            psutil.Process(pids[lost[0]]).kill()

        thread = threading.Thread(target=lose_a_busy_worker)
        thread.start()
        resumed = bm.studies.recovery(**STUDY, store=store, client=client)
        thread.join()
        assert lost[0] not in client.nthreads()
        flags = "--model mpt --equations 2ht --restrict Dn=Do --values Dn=0.5 g=0.4 --participants 3 --trials 20"
        flags += f" --methods ml --replicates 2 --scheduler {cluster.scheduler_address}"
        assert main(["study", "recovery", *flags.split()]) == 0
    assert 0 < resumed.resumed <= before < STUDY["replicates"]
    assert_same(resumed, straight)


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 4},
        {"values": {"Dn": 0.5, "g": 0.41}},
        {"sd": 0.2},
        {"trials": 42},
        {"participants": 6},
        {"priors": {"mu": "normal(0, 2)"}},
        {"within": {"block": ["a", "b"]}},
        {"restrict": "Dn=0", "values": {"Do": 0.5, "g": 0.4}},
        {"max_draws": 200},
    ],
    ids=str,
)
def test_a_changed_study_reuses_nothing(tmp_path, change):
    one = QUICK | {"replicates": 1, "store": tmp_path}
    assert bm.studies.recovery(**one).resumed == 0
    assert bm.studies.recovery(**one | change).resumed == 0
    assert bm.studies.recovery(**one).resumed == 1


def test_a_larger_study_reuses_its_part_and_a_damaged_record_runs_again(tmp_path):
    bm.studies.recovery(**QUICK, store=tmp_path)
    first = next(tmp_path.glob("*/1.json"))
    assert json.loads(first.read_text())["status"] == "done"
    first.write_text(first.read_text()[:40])
    larger = QUICK | {"replicates": 4, "trials": [20, 40]}
    found = bm.studies.recovery(**larger, store=tmp_path)
    assert found.resumed == 2
    assert_same(found, bm.studies.recovery(**larger))
    assert found.estimates["true"].nunique() == len(found.estimates)


def test_unconverged_replicates_are_counted_shown_and_kept(straight):
    assert straight.unconverged == len(straight.problems) > 0
    assert f"{straight.unconverged} of 10 replicates DID NOT CONVERGE" in straight.sentence
    assert straight.estimates["replicate"].nunique() == 10


def test_failures_are_counted_and_tried_again(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Maxima, "of", lambda model: 1 / 0)
        failed = bm.studies.recovery(**QUICK, store=tmp_path)
    assert (failed.verdict, failed.failed) == ("failed", 3)
    assert "ZeroDivisionError" in failed.sentence
    assert bm.studies.recovery(**QUICK, store=tmp_path).failed == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"replicates": 0}, "replicates must be a whole number from 1"),
        ({"workers": 0}, "workers must be"),
        ({"client": "cluster"}, "distributed.Client"),
        ({"store": __file__}, "Give store another folder"),
        ({"trials": [10, 10]}, "several different"),
        ({"trials": 2.5}, "2.5"),
        ({"participants": []}, "participants needs"),
        ({"values": {"Dn": 0.5}}, "Give a value for g"),
        ({"values": {"Dn": 1.5, "g": 0.5}}, "1.5"),
        ({"values": {"Dn": "high", "g": 0.5}}, "high"),
        ({"ranges": {"g": (0.1, 0.9)}}, "both a value and a range"),
        ({"sd": -1}, "sd is a number"),
        ({"within": "condition"}, "distinct levels"),
        ({"methods": "mle"}, "no method 'mle'"),
        ({"replicate": 3}, "no option 'replicate'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_before_anything_runs(change, message):
    with pytest.raises(bm.InputError, match=message):
        bm.studies.recovery(**QUICK | change)
