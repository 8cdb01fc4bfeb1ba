"""Oversized input is rejected in bounded memory and time, with a short message."""

import gzip
import json
import subprocess
import sys

import openpyxl
import pytest

MAX_MEMORY_KB, MAX_CPU_SECONDS = 600_000, 20
# VmHWM, unlike ru_maxrss, does not start at the parent's size.
SCRIPT = f"""
import re, resource, sys
from pathlib import Path
resource.setrlimit(resource.RLIMIT_CPU, ({MAX_CPU_SECONDS},) * 2)
resource.setrlimit(resource.RLIMIT_DATA, (3 << 30,) * 2)
from bayestwin.cli.main import main
for path in sys.argv[1:]:
    print(main(["mean", path, "--y", "y", "--no-sample", "--no-report"]))
print(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_oversized_files_exit_2_within_resource_limits(tmp_path):
    megabyte = gzip.compress(b"1" * 1_000_000)
    files = {
        "one_line.gz": (megabyte * 5000, "line of over"),
        "late_line.gz": (gzip.compress(b'y\n1\n"a\n') + megabyte * 5000, "line of over"),
        "records.json": (json.dumps([{"a": i} for i in range(220_000)]).encode(), "no column 'y'"),
    }
    for reference in "Z1048576", "XFD5000":
        workbook = openpyxl.Workbook()
        for cell, value in {"A1": "y", "A2": 1, reference: " "}.items():
            workbook.active[cell] = value
        workbook.save(path := tmp_path / f"{reference}.xlsx")
        files[path.name] = path.read_bytes(), f"extends to {reference}"
    for name, (content, _) in files.items():
        (tmp_path / name).write_bytes(content)

    process = subprocess.run(
        [sys.executable, "-c", SCRIPT, *files], cwd=tmp_path, capture_output=True, text=True
    )
    *statuses, peak_memory = process.stdout.split()
    assert statuses == ["2"] * len(files), process.stderr
    assert int(peak_memory) < MAX_MEMORY_KB
    for message, (_, expected) in zip(process.stderr.splitlines(), files.values(), strict=True):
        assert expected in message
        assert len(message) < 600
