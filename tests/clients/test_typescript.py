"""A client typed by openapi-typescript compiles strictly and drives the service; see typescript/drive.ts."""

import shutil
from pathlib import Path

import pytest

from tests.clients.programs import SPEC, run


@pytest.mark.external
def test_a_generated_client_fits_uploads_predicts_polls_and_reads_errors(keyed, tmp_path):
    shutil.copytree(Path(__file__).parent / "typescript", tmp_path, dirs_exist_ok=True)
    run("npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", cwd=tmp_path)
    run("npx", "--no", "--", "openapi-typescript", SPEC, "--output", "lasso.d.ts", cwd=tmp_path)
    run("npx", "--no", "--", "tsc", cwd=tmp_path)
    assert run("node", "drive.ts", keyed.url, keyed.key, cwd=tmp_path) == "done\n"
