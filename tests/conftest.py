"""Names tests as MODULE.TEST[CASE], selects them by the words in TESTS, and ends with the counts."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
import sanitizers

SLOW = [line for line in Path(__file__).with_name("slow.txt").read_text().splitlines() if line and line[0] != "#"]


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory(prefix="cu2mgpu-test-") as path:
        yield Path(path)


def is_worker(config):
    return hasattr(config, "workerinput")


def pytest_configure(config):
    if not is_worker(config):  # they inherit its environment
        os.environ["TEST_PRODUCTS"] = tempfile.mkdtemp(prefix="cu2mgpu-products-")
        os.environ["XDG_CACHE_HOME"] = os.environ["TEST_PRODUCTS"]
        sanitizers.prepare(os.environ["TEST_PRODUCTS"])


def pytest_make_parametrize_id(val):
    return " ".join(val.split())[:60] if isinstance(val, str) else None


def name_of(item):
    """Only a case's first value is a part of it."""
    case = getattr(item, "callspec", None)
    first = f"[{pytest_make_parametrize_id(str(next(iter(case.params.values()))))}]" if case else ""
    return f"{item.path.stem}.{item.originalname}".replace("test_", "", 1).replace(".test_", ".") + first


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    words = os.environ.get("TESTS", "").split()
    items[:] = [item for item in items if not words or any(word in name_of(item) for word in words)]
    for item in items:
        if name_of(item).startswith(tuple(SLOW)):
            item.add_marker("slow")


def pytest_unconfigure(config):
    if is_worker(config):
        return
    shutil.rmtree(os.environ["TEST_PRODUCTS"])
    stats = config.pluginmanager.get_plugin("terminalreporter").stats
    print(f"{len(stats.get('passed', []))} passed, {len(stats.get('failed', []) + stats.get('error', []))} failed")
