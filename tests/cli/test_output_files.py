"""The output directory holds one run's complete files, whatever interrupts the run."""

import errno
import os
import resource
import signal
import subprocess
import threading
from dataclasses import replace
from pathlib import Path

import pytest
from bayestwin.cli import fit_command, output_files
from bayestwin.cli.main import main
from bayestwin.cli.sampling import PendingChecks
from cli.helpers import COMMAND, FIT_ONLY, list_names

pytestmark = pytest.mark.usefixtures("table")

REGRESS = ["regress", "data.csv", "--x", "t", "--y", "y", "--out", "o", *FIT_ONLY]
COIN = ["coin", "--heads", "1", "--trials", "3", "--out", "o", *FIT_ONLY]


def read_directory():
    return {path.name: path.read_bytes() for path in Path("o").iterdir()}


def test_input_with_output_name_is_not_overwritten(run_failing):
    before = Path("data.csv").rename("predictions.csv").read_bytes()
    assert "is an input" in run_failing("mean predictions.csv --y y --out .", *FIT_ONLY)
    assert [path.read_bytes() for path in Path().iterdir()] == [before]


@pytest.mark.parametrize(
    "first_run",
    [[*REGRESS, "--linear"], ["spectrum", "data.csv", "--x", "t", "--y", "y", "--out", "o"]],
)
def test_second_run_deletes_files_of_first(first_run):
    assert main(first_run) == 0
    Path("o/.draws.nc.0123.partial").touch()  # as after SIGKILL
    assert main(COIN) == 0
    assert list_names("o") == {"coefficients.csv"}


def test_second_run_keeps_files_that_user_added_or_edited(capsys):
    main([*REGRESS, "--linear"])
    for name in "model.json", "draws.nc", "report.html", "notes.txt":
        Path("o", name).write_text("mine")
    main(COIN)
    assert list(read_directory().values()).count(b"mine") == 4
    assert "predictions.csv" not in list_names("o")
    assert "not from this run: o/model.json" in capsys.readouterr().out


def test_second_run_keeps_its_own_inputs():
    main([*REGRESS, "--linear"])
    before = read_directory()
    assert main([*REGRESS, "--model", "o/model.json"]) == 0
    assert read_directory() == before
    Path("o/predictions.csv").write_text("f\n1\n0\n")
    os.utime("o/predictions.csv", ns=(0, Path("o/coefficients.csv").stat().st_mtime_ns))
    assert main(["coin", "o/predictions.csv", "--y", "f", "--out", "o", *FIT_ONLY]) == 0
    assert "predictions.csv" in list_names("o")


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.parametrize("is_renaming", [False, True])
def test_signal_while_writing_leaves_one_complete_run(monkeypatch, signal_number, is_renaming):
    main(COIN)
    before = read_directory()
    owner, name = (Path, "replace") if is_renaming else (output_files, "_write_file")
    original = getattr(owner, name)

    def call_then_signal(*arguments):
        original(*arguments)
        signal.raise_signal(signal_number)

    monkeypatch.setattr(owner, name, call_then_signal)
    if is_renaming:
        assert main([*REGRESS, "--linear"]) == 0
        assert list_names("o") == {"coefficients.csv", "predictions.csv", "model.json"}
    else:
        with pytest.raises(SystemExit, match=str(128 + signal_number)):
            main([*REGRESS, "--linear"])
        assert read_directory() == before


@pytest.mark.parametrize("max_file_size", [50, 20_000], ids=["first file", "draws.nc"])
def test_failed_write_exits_2_and_keeps_previous_run(
    monkeypatch, run_failing, run_json, max_file_size
):
    def add_exact_draws(result):
        return replace(result, draws=result.exact.to_datatree(seed=0))

    run_json(" ".join(COIN))
    before = read_directory()
    monkeypatch.setattr(fit_command, "start_checks", lambda *_: PendingChecks(add_exact_draws))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)  # It fails a write as a full disk does.
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_size, limits[1]))
    try:
        message = run_failing("mean data.csv --y y --no-report --out o")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert f"cannot write to o: {os.strerror(errno.EFBIG)}" in message
    assert read_directory() == before


def test_lock_makes_concurrent_run_wait():
    Path("o").mkdir()
    is_locked, seen = threading.Event(), []

    def hold_lock():
        with output_files._lock_directory(Path("o")):
            is_locked.set()
            threading.Event().wait(0.2)
            seen.extend(list_names("o"))

    thread = threading.Thread(target=hold_lock)
    thread.start()
    is_locked.wait()
    output_files.write_files(Path("o"), {"report.html": b""}, [])
    thread.join()
    assert (seen, list_names("o")) == ([], {"report.html"})


def test_closed_standard_output_exits_141():
    read_end, write_end = os.pipe()
    os.close(read_end)
    process = subprocess.run([COMMAND, *COIN], stdout=write_end, stderr=subprocess.PIPE)
    os.close(write_end)
    assert (process.returncode, process.stderr) == (141, b"")


def test_sigint_exits_130_without_output():
    os.mkfifo("pipe.csv")
    process = subprocess.Popen(
        [COMMAND, "mean", "pipe.csv", "--y", "y"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # A background job inherits SIGINT as ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    with process, Path("pipe.csv").open("w"):  # `open` returns when the command reads the pipe.
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60) == (b"", b"")
    assert process.returncode == 130
    assert not Path("bayestwin-out").exists()
