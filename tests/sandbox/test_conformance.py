"""What every sandbox must do. E2B runs on loopback, and with `--live` in its cloud."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from sandbox.e2b import E2BSandbox
from sandbox.local import LocalSandbox
from sandbox.protocol import Limits, SandboxError
from tests.support.e2b_server import E2BServer

LIMITS = Limits(memory_mb=1500, output_chars=2000)
AMPLE = 120


@pytest.fixture(
    scope="module",
    params=["bubblewrap", "landlock", "e2b", pytest.param("e2b-cloud", marks=pytest.mark.live)],
)
def make(request, sample, usable, tmp_path_factory):
    if request.param == "e2b":
        with E2BServer(tmp_path_factory.mktemp("e2b")) as server:
            yield lambda: E2BSandbox(*sample, limits=LIMITS, variables=server.variables)
    elif request.param == "e2b-cloud":
        if not os.environ.get("E2B_API_KEY"):
            pytest.skip("set E2B_API_KEY")
        yield lambda: E2BSandbox(*sample, limits=LIMITS)
    else:
        isolation = usable(request.param)
        yield lambda: LocalSandbox(*sample, limits=LIMITS, isolation=isolation)


@pytest.fixture(scope="module")
def shared(make):
    with make() as sandbox:
        yield sandbox


@pytest.fixture
def sandbox(shared):
    assert shared.run("kept = 41", AMPLE).ok
    return shared


def assert_state_kept(sandbox):
    result = sandbox.run("kept + 1", AMPLE)
    assert (result.text, result.state_lost) == ("42", False)


def assert_fresh_kernel(sandbox):
    result = sandbox.run("'kept' in globals(), len(metrics())", AMPLE)
    assert (result.text, result.state_lost) == ("(False, 60)", False)


def test_state_lasts_between_cells(sandbox):
    assert_state_kept(sandbox)


def test_output_is_both_streams_and_the_last_value(sandbox):
    code = "import sys\nprint('é 数', flush=True)\nprint('b', file=sys.stderr)\n1 + 1"
    result = sandbox.run(code, AMPLE)
    assert (result.output, result.ok, result.truncated) == ("é 数\nb\n2\n", True, False)


def test_output_is_safe_to_store_and_show(sandbox):
    result = sandbox.run("print('\\x1b[2Ja\\x07b')  # \ud800", AMPLE)
    assert result.text == "ab"


def test_loaders_use_the_systems_zone_and_topology(sandbox):
    code = """
pd = COLUMNS = as_list = None
rows = metrics("2024-03-20 09:02", "2024-03-20 09:04", "cart", kpi="cpu")
print(len(rows), rows.time.min(), sorted(set(rows.component)))
"""
    assert sandbox.run(code, AMPLE).text == "4 2024-03-20 09:02:00+08:00 ['cart-0', 'cart-1']"


@pytest.mark.parametrize(
    ("code", "named"),
    [
        ("{}['missing']", "KeyError: 'missing'"),
        ("def f(:", "SyntaxError"),
        ("input()", "StdinNotImplementedError"),
        ("exit(3)", "SystemExit"),
    ],
)
def test_an_error_is_a_result(sandbox, code, named):
    result = sandbox.run(code, AMPLE)
    assert named in result.error
    assert not (result.ok or result.timed_out or result.state_lost)
    assert_state_kept(sandbox)


def test_an_error_keeps_the_output_and_shows_the_line(sandbox):
    result = sandbox.run("print('before')\nratio = 1 / 0", AMPLE)
    assert result.output == "before\n"
    assert "ratio = 1 / 0" in result.error
    assert "\x1b" not in result.error


@pytest.mark.parametrize(
    "code",
    [
        "print('first' + 'x' * 30_000_000 + 'last')",
        "print('first')\nfor i in range(300): print('x' * 100, flush=True)\nprint('last')",
        "'first' + 'x' * 3_000_000 + 'last'",
        "raise ValueError('first' + 'x' * 1_000_000 + 'last')",
    ],
)
def test_huge_output_keeps_its_head_and_tail(sandbox, code):
    result = sandbox.run(code, AMPLE)
    assert result.truncated
    assert len(result.text) < LIMITS.output_chars + 100
    head, tail = result.text.split("was cut")
    assert "first" in head
    assert "last" in tail
    assert_state_kept(sandbox)


def test_an_endless_loop_in_python_is_interrupted(sandbox):
    code = "import time\nprint('began', flush=True)\nwhile True: time.sleep(0.01)"
    result = sandbox.run(code, 1.5)
    assert (result.timed_out, result.state_lost, result.output) == (True, False, "began\n")
    assert "1.5 s" in result.error
    assert_state_kept(sandbox)


def test_an_endless_loop_in_c_costs_the_kernel(sandbox):
    result = sandbox.run("sum(range(10**15))", 1)
    assert (result.timed_out, result.state_lost) == (True, True)
    assert "variables are gone" in result.text
    assert_fresh_kernel(sandbox)


def test_exhausted_memory_is_an_error(sandbox):
    assert sandbox.run("np.empty(200 << 20, 'u1').size", AMPLE).ok
    assert "MemoryError" in sandbox.run("np.empty(1600 << 20, 'u1')", AMPLE).error
    assert_state_kept(sandbox)


def test_memory_that_stays_full_costs_the_kernel(sandbox):
    result = sandbox.run("hoard = []\nwhile True: hoard.append(np.empty(1 << 20, 'u1'))", 30)
    assert (result.ok, result.state_lost) == (False, True)
    assert_fresh_kernel(sandbox)


def test_a_dead_kernel_is_replaced(sandbox):
    result = sandbox.run("import os; os._exit(1)", 30)
    assert (result.ok, result.state_lost) == (False, True)
    assert_fresh_kernel(sandbox)


def test_closing_ends_a_cell_in_another_thread(make):
    with ThreadPoolExecutor() as pool, make() as sandbox:
        assert sandbox.run("import time", AMPLE).ok
        cell = pool.submit(sandbox.run, "time.sleep(3600)", 3600)
        with pytest.raises(TimeoutError):
            cell.result(0.3)
        sandbox.close()
        with pytest.raises(SandboxError, match="closed"):
            cell.result(AMPLE)
    with pytest.raises(SandboxError, match="closed"):
        sandbox.run("1", AMPLE)
