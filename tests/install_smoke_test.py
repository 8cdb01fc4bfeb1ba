"""Install a wheel and the last commit, with pip and with uv, and run the command in each."""

import json
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
UV = Path(sys.executable).with_name("uv")
FIT = ["regress", ROOT / "data/co2.csv", "--x", "date", "--y", "co2", "--poly", "2", "--json"]

with tempfile.TemporaryDirectory() as temporary:
    directory = Path(temporary)

    def run(*command):
        return subprocess.check_output(command, cwd=directory)

    run("git", "clone", "--quiet", ROOT, "clone")
    run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "./clone")
    sources = {"wheel": next(directory.glob("*.whl")), "git": f"git+{ROOT.as_uri()}"}
    for installer, source in product(("pip", "uv"), sources):
        scripts = directory / f"{installer}-{source}/bin"
        run(sys.executable, "-m", "venv", scripts.parent)
        if installer == "pip":
            run(scripts / "pip", "install", "--quiet", sources[source])
        else:
            run(UV, "pip", "install", "--quiet", "--python", scripts / "python", sources[source])
        out = scripts.parent / "out"
        record = json.loads(run(scripts / "bayestwin", *FIT, "--out", out))
        assert record["verdict"]["status"] == "pass"
        assert "data:image" in (out / "report.html").read_text(encoding="utf-8")
        print(f"{installer} from {source}: pass", flush=True)
