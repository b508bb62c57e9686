"""Running the generators, installers and other programs that users run."""

import os
import subprocess
import sys
from pathlib import Path

from tests.service.harness import ROOT

SPEC = ROOT / "openapi" / "openapi.json"


def run(*command: str | Path, cwd: Path) -> str:
    """The output of a program that must succeed. Those installed beside this Python are found first."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    ended = subprocess.run(
        command, cwd=cwd, env=os.environ | {"PATH": path}, capture_output=True, text=True, timeout=1800
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout
