"""No kernel outlives its run, and none ends before it."""

import gc
import os
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from sandbox.isolation import run_isolated
from sandbox.local import LocalSandbox

AMPLE = 120
OWNER = """
import signal, sys
from sandbox.local import LocalSandbox
signal.signal(signal.SIGINT, signal.default_int_handler)
box = LocalSandbox({}, {}, "UTC", isolation=sys.argv[1])
box.run("import subprocess, time; subprocess.Popen(['sleep', '600'], start_new_session=True)", 120)
print("ready", flush=True)
box.run("time.sleep(600)", 600)
"""


def living(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def started_by(action):
    before = set(psutil.Process().children(recursive=True))
    action()
    return set(psutil.Process().children(recursive=True)) - before


@pytest.fixture
def temporary():
    with tempfile.TemporaryDirectory() as folder:
        yield folder


@pytest.mark.parametrize(
    ("kind", "ending"),
    [
        ("bubblewrap", signal.SIGKILL),
        ("landlock", signal.SIGKILL),
        ("none", signal.SIGKILL),
        ("landlock", signal.SIGINT),
    ],
)
def test_all_ends_with_its_owner(kind, ending, usable, eventually, temporary):
    with subprocess.Popen(
        [sys.executable, "-c", OWNER, usable(kind)],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"TMPDIR": temporary},
        start_new_session=True,
    ) as owner:
        assert owner.stdout.readline() == b"ready\n"
        started = psutil.Process(owner.pid).children(recursive=True)
        assert "sleep" in [process.name() for process in started]
        assert os.listdir(temporary)  # noqa: PTH208
        os.killpg(owner.pid, ending)
    eventually(lambda: not living(started))
    assert not os.listdir(temporary)  # noqa: PTH208


def test_a_kernel_outlives_the_thread_that_started_it(isolation):
    with LocalSandbox({}, {}, "UTC", isolation=isolation) as sandbox:
        with ThreadPoolExecutor(1) as pool:
            started = started_by(lambda: pool.submit(sandbox.run, "kept = 1", AMPLE).result())
        assert sandbox.run("import time; time.sleep(0.5); kept", AMPLE).text == "1"
    assert started
    assert not living(started)


def test_a_kernel_that_died_between_cells_is_reported_and_a_forgotten_one_ends(eventually):
    boxes = [LocalSandbox({}, {}, "UTC", isolation="none")]
    first = started_by(lambda: boxes[0].run("import os", AMPLE))
    os.kill(int(boxes[0].run("os.getpid()", AMPLE).text), signal.SIGKILL)
    eventually(lambda: not living(first))
    results = []
    second = started_by(lambda: results.append(boxes[0].run("1", AMPLE)))
    assert (results[0].output, results[0].state_lost) == ("1\n", True)
    assert living(second)
    boxes.clear()
    gc.collect()
    assert not living(second)


def test_a_scripts_background_jobs_end_with_it(isolation, tmp_path):
    # The job holds a lock for as long as it lives.
    script = (
        "setsid flock lock sh -c 'touch held; sleep 600' & until [ -e held ]; do sleep .05; done"
    )
    result = run_isolated(["sh", "-c", script], tmp_path, AMPLE, isolation=isolation)
    assert (result.returncode, result.timed_out) == (0, False)
    assert subprocess.run(["flock", "--nonblock", tmp_path / "lock", "true"]).returncode == 0


def test_a_killed_dask_worker_takes_its_kernel_along(eventually, tmp_path):
    from distributed import Client, LocalCluster

    def start_kernel():
        sys.kept_sandbox = LocalSandbox({}, {}, "UTC", allow_unisolated=True)
        return os.getpid(), sys.kept_sandbox.run("6 * 7", 120).text

    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with LocalCluster(n_workers=1, **options) as cluster, Client(cluster) as client:
        worker, answer = client.submit(start_kernel).result()
        started = psutil.Process(worker).children(recursive=True)
        assert (answer, bool(living(started))) == ("42", True)
        os.kill(worker, signal.SIGKILL)
        eventually(lambda: not living(started))
