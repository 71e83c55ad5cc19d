"""The wheel as a whole: its program, a script that is interrupted, and a notebook."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import kernelscope as ks
import nbclient
import nbformat

ENDLESS = """
import os, pathlib, numpy as np, kernelscope as ks

def endless(x):
    pathlib.Path("worker").write_text(str(os.getpid()))
    return sum(range(10**15))  # It never lets go of the interpreter's lock.

ks.race([np.copy, endless], {"x": np.random.rand(32, 32)})
"""


def test_the_package_is_the_wheels_and_has_its_program_and_types():
    assert (
        "site-packages" in ks.__file__
        and Path(ks.__file__).with_name("py.typed").exists()
    )
    program = Path(sys.executable).with_name("kernelscope")
    assert "--tour" in subprocess.check_output([program, "--help"], text=True)


def test_an_interrupt_leaves_no_process_and_no_file(tmp_path):
    (tmp_path / "tmp").mkdir()
    script = subprocess.Popen(
        [sys.executable, "-c", ENDLESS],
        env={**os.environ, "TMPDIR": str(tmp_path / "tmp")},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
    )
    noted = tmp_path / "worker"
    while script.poll() is None and not (noted.exists() and noted.read_text()):
        time.sleep(0.05)
    script.send_signal(signal.SIGINT)
    # Every process of the race holds this pipe, so it ends only when they all have.
    assert b"KeyboardInterrupt" in script.communicate(timeout=60)[1]
    assert not os.listdir(tmp_path / "tmp")


def test_the_example_notebook_runs_and_draws_its_race():
    notebook = nbformat.read(Path(__file__).with_name("race.ipynb"), as_version=4)
    notebook.cells.append(
        nbformat.v4.new_code_cell(
            "def broken(photo):\n    return photo.missing\n"
            "print(ks.race([np.copy, broken], {'photo': photo})['broken'].error)"
        )
    )
    nbclient.NotebookClient(notebook, timeout=300).execute()
    outputs = [each for cell in notebook.cells for each in cell.get("outputs", [])]
    pages = [each.get("data", {}).get("text/html", "") for each in outputs]
    assert any("Ship " in page and "<img" in page for page in pages)
    assert "return photo.missing" in outputs[-1]["text"]
