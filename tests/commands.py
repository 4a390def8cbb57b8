"""The command, as users run it."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil

from archfront import InputError

COMMAND = [sys.executable, "-m", "archfront"]
# A shell's background job ignores Ctrl-C, and so would each command that it starts.
signal.signal(signal.SIGINT, signal.default_int_handler)


def command(*arguments, status=0, cwd=None, env=None):
    result = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        cwd=cwd,
        env=os.environ | (env or {}),
        timeout=300,
    )
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr
    return result


def as_json(*arguments, **options):
    return json.loads(command(*arguments, "--json", **options).stdout)


def refusal(*arguments, **options):
    """The one message of a command that must end with status 2."""
    result = command(*arguments, status=2, **options)
    (message,) = [line for line in result.stderr.splitlines() if line.startswith("Error")]
    assert not result.stdout
    return message


@contextmanager
def running(*arguments, program=COMMAND, env=None, stderr=subprocess.PIPE):
    line, env = [*program, *map(str, arguments)], os.environ | (env or {})
    with psutil.Popen(line, stderr=stderr, stdout=subprocess.DEVNULL, encoding="utf-8", env=env) as process:
        try:
            yield process
        finally:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def eventually(condition):
    for _ in range(2400):
        with suppress(InputError):
            if result := condition():
                return result
        time.sleep(0.05)
    raise TimeoutError
