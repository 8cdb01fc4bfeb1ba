"""Atomic replacement keeps what a direct write would keep."""

import os
import stat

import pytest
from bayestwin.analytic import Linear, Regression, load_model, save_model
from bayestwin.analytic.atomic_write import write_atomically

MODEL = Regression(Linear(), sigma=1)


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_save_model_keeps_mode_and_symbolic_link(tmp_path, mode):
    target, link = tmp_path / "target.json", tmp_path / "link.json"
    target.touch()
    target.chmod(mode)
    link.symlink_to(target.name)
    save_model(MODEL, link)
    assert link.is_symlink()
    assert stat.S_IMODE(target.stat().st_mode) == mode
    assert load_model(target) == MODEL
    assert sorted(tmp_path.iterdir()) == [link, target]


def test_new_file_with_long_name_gets_default_mode(tmp_path):
    path, expected = tmp_path / ("m" * 250), tmp_path / "expected"
    expected.touch()
    save_model(MODEL, path)
    assert path.stat().st_mode == expected.stat().st_mode


def test_failed_write_keeps_old_contents(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), write_atomically(path) as temporary:
        temporary.write_text("new")
        raise KeyboardInterrupt
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "old")]


def test_pipe_is_not_replaced(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with write_atomically(path) as destination:
        assert destination == path
    assert path.is_fifo()
