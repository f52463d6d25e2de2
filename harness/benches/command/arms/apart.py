"""Calling a function in a process of its own, as those that start commands need."""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Apart(AbstractContextManager["Apart"]):
    """Calls still at work, from any thread, are killed when the block ends or this process does."""

    def __init__(self) -> None:
        self._processes: list[subprocess.Popen[bytes]] = []

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            process.kill()
            process.wait()

    def call(self, function: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        command = [sys.executable, "-P", "-c", f"from {__name__} import main; main()"]
        environment, pipe = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}, subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment, start_new_session=True) as process:
            self._processes.append(process)
            assert process.stdin
            assert process.stdout
            pickle.dump((function, args, kwargs), process.stdin)
            process.stdin.flush()
            answer = process.stdout.read()
        if not answer:
            raise ChildProcessError(f"the process that ran the command ended with status {process.returncode}")
        result: Result | OSError = pickle.loads(answer)
        if isinstance(result, OSError):
            raise result
        return result


def main() -> None:
    function, args, kwargs = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_caller, daemon=True).start()
    try:
        result = function(*args, **kwargs)
    except OSError as error:
        result = error
    sys.stdout.buffer.write(pickle.dumps(result))
    sys.stdout.flush()
    os._exit(0)


def _end_with_caller() -> None:
    os.read(0, 1)
    os._exit(1)
