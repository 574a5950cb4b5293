"""The tests run on the installed wheel. scripts/test builds it, and the two programs that they start."""

import contextlib
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

PROGRAMS = Path(os.environ.get("CARGO_TARGET_DIR", Path(__file__).parents[3] / "target")).absolute() / "debug"
PATIENCE = 120


def eventually(attempt):
    give_up = time.monotonic() + PATIENCE
    while not (result := attempt()):
        assert time.monotonic() < give_up
        time.sleep(0.05)
    return result


def assert_distinct(ids, count):
    assert len(ids) == len(set(ids)) == count


def python(script, **environment):
    """Runs a script in a new interpreter, and returns its output."""
    done = subprocess.run(
        # Unbuffered, or a forked child could print its parent's output again.
        [sys.executable, "-u", "-c", script],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done


def command(*arguments):
    return subprocess.run([PROGRAMS / "tickflake", *arguments], check=True, capture_output=True, text=True).stdout


@contextlib.contextmanager
def running(arguments, **options):
    with subprocess.Popen(arguments, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(30)
            process.kill()


@contextlib.contextmanager
def store_server(kind):
    with subprocess.Popen(
        [PROGRAMS / "stand", kind], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as stand:
        url = stand.stdout.readline().strip()
        assert url
        yield url


@pytest.fixture(autouse=True)
def own_state(tmp_path, monkeypatch):
    for name in [
        name for name in os.environ if name.startswith(("TICKFLAKE_", "KUBERNETES_")) or "proxy" in name.lower()
    ]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def serve(tmp_path):
    """Starts `tickflake serve` with some arguments, and gives its URL."""
    with contextlib.ExitStack() as services:

        def start(*arguments, **environment):
            log = tmp_path / f"serve-{time.monotonic_ns()}.log"
            line = [PROGRAMS / "tickflake", "serve", "--listen", "127.0.0.1:0", "--max-wait", "1m", *arguments]
            services.enter_context(
                running(line, stderr=services.enter_context(log.open("w")), env=os.environ | environment)
            )
            return eventually(lambda: re.search(r"url=(\S+)\n", log.read_text()))[1]

        yield start
