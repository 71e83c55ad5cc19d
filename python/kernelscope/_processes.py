"""The other processes of a race, and the temporary folder that they work in."""

from __future__ import annotations

import contextlib
import functools
import io
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ._errors import Error

# The server ends within two seconds of its input.
SECONDS_TO_END = 3
# As long as the engine gives a kernel's set-up and its first call.
SECONDS_FOR_A_TRIAL = 120


@functools.cache
def program() -> str:
    """The one that was installed with this package, even if it is not on the path."""
    name = "kernelscope.exe" if sys.platform == "win32" else "kernelscope"
    package = Path(__file__).parent
    schemes = (sysconfig.get_paths(each) for each in sysconfig.get_scheme_names())
    folders = [s["scripts"] for s in schemes if Path(s["platlib"]) == package.parent]
    folders += [sysconfig.get_path("scripts"), os.environ.get("PATH", "")]
    found = shutil.which(name, path=os.pathsep.join(folders))
    if not found:
        raise Error("the `kernelscope` program is missing; install the package again")
    return found


def import_path(folder: Path | None = None) -> str:
    """Code that gives a process this one's modules.

    In a file of `folder` it also finds the caller's own on another machine, where they
    lie at the same place from that file.
    """
    folders = [os.path.abspath(each) for each in sys.path]
    code = f"import os, sys\nsys.path[:] = dict.fromkeys({folders!r} + sys.path)\n"
    own = (
        each for each in folders if not each.startswith((sys.prefix, sys.base_prefix))
    )
    near = [
        os.path.relpath(each, folder)
        for each in own
        if folder and Path(each).drive == folder.drive
    ]
    moved = f"[os.path.join(os.path.dirname(__file__), each) for each in {near!r}]"
    return f"{code}sys.path += {moved}\n" if near else code


class Workshop:
    """A temporary folder, which goes when this does."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="kernelscope-"))
        self.directory = os.getcwd()
        (self.path / "tmp").mkdir()
        cleanup = contextlib.ExitStack()
        cleanup.callback(shutil.rmtree, self.path, ignore_errors=True)
        if sys.platform != "win32":
            import fcntl

            # As in scratch.rs, so that the next run deletes it if this process is killed.
            lock = cleanup.enter_context(open(self.path / ".new", "w"))  # noqa: SIM115
            with contextlib.suppress(OSError):
                fcntl.flock(lock, fcntl.LOCK_EX)
                os.rename(lock.name, self.path / ".in-use")
        owner = os.getpid()
        weakref.finalize(
            self, lambda: cleanup.close() if os.getpid() == owner else None
        )

    @contextlib.contextmanager
    def started(self, command: list[str], **options: Any) -> Iterator[Any]:
        """A process that does not outlive the block, even after an interrupt."""
        environment = {
            **os.environ,
            "KERNELSCOPE_PYTHON": sys.executable,
            "PYTHONDONTWRITEBYTECODE": "1",
            **options.pop("env", {}),
        }
        process = subprocess.Popen(
            command,
            cwd=self.directory,
            env=environment,
            start_new_session=True,
            **{"stdin": subprocess.DEVNULL, **options},
        )
        try:
            yield process
        finally:
            try:
                if process.stdin:
                    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                        process.stdin.close()
                        process.stdout.close()  # type: ignore[union-attr]
                        process.wait(SECONDS_TO_END)
            finally:
                if process.poll() is None and sys.platform != "win32":
                    os.killpg(process.pid, signal.SIGKILL)
                process.kill()
                process.wait()

    def ask(
        self, request: dict[str, Any], flags: list[str]
    ) -> tuple[Any, dict[str, Any]]:
        """The reply to a request of `kernelscope serve`, and the arrays that follow it."""
        pipe, scratch = subprocess.PIPE, {"TMPDIR": str(self.path / "tmp")}
        command = [program(), "serve", *flags]
        with self.started(command, stdin=pipe, stdout=pipe, env=scratch) as server:
            message = json.dumps({"protocol": 1, "request": request}, allow_nan=False)
            server.stdin.write(message.encode() + b"\n")
            server.stdin.flush()
            for answer in map(json.loads, server.stdout):
                arrays = {
                    each["name"]: np.load(io.BytesIO(server.stdout.read(each["bytes"])))
                    for each in answer.get("arrays", [])
                }
                if answer["event"] == "error":
                    raise Error(answer["message"])
                if answer["event"] == "done":
                    return answer["reply"].popitem()[1], arrays
        raise Error(
            f"kernelscope ended without an answer, with status {server.returncode}"
        )

    def run(self, arguments: list[str], env: dict[str, str] | None = None) -> None:
        """Runs one of the program's commands."""
        command = [program(), *arguments]
        with self.started(command, stderr=subprocess.PIPE, env=env or {}) as process:
            complaint = process.communicate()[1].decode(errors="replace")
        if process.returncode != 0:
            raise Error(complaint.strip().removeprefix("error: "))

    def trial(self, name: str, parcel: Path, *question: Any, calls: int = 1) -> Any:
        """Has `_trial.py` call a function. The question starts with one of its functions."""
        asked, answered = self.path / "question.pickle", self.path / "answer.pickle"
        asked.write_bytes(pickle.dumps(question))
        answered.unlink(missing_ok=True)
        code = import_path() + "from kernelscope._trial import main\nmain()"
        command = [sys.executable, "-c", code, str(parcel), str(asked), str(answered)]
        cache = {"NUMBA_CACHE_DIR": str(self.path / "tmp")}
        with self.started(command, stdout=2, env=cache) as process:
            try:
                status = process.wait(SECONDS_FOR_A_TRIAL + 10 * calls)
            except subprocess.TimeoutExpired:
                raise Error(
                    f"{name} did not finish; look for an endless loop"
                ) from None
        if not answered.exists():
            cause = signal.strsignal(-status) if status < 0 else f"status {status}"
            raise Error(f"{name} crashed ({cause})")
        has_worked, outcome = pickle.loads(answered.read_bytes())
        if not has_worked:
            raise Error(f"{name} fails:\n{outcome}")
        return outcome
