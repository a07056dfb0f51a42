"""The package as users get it: built, and installed far from the checkout."""

import json
import os
import shutil
import site
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest
from kit.dagster_home import free_port, is_listening, serving, wait_until
from kit.workspaces import REPOSITORY

UV = [sys.executable, "-m", "uv", "--quiet"]


def committed_copy(folder):
    """The working tree as a repository of its own, so that changes not yet committed are tested too."""
    listed = subprocess.check_output(["git", "ls-files", "-co", "--exclude-standard"], cwd=REPOSITORY, text=True)
    for name in filter(lambda name: (REPOSITORY / name).exists(), listed.splitlines()):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(REPOSITORY / name, folder / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-C", folder]
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Copy"]):
        subprocess.run([*git, *arguments], check=True)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_demo_and_ui_work_when_installed(tmp_path, source):
    copy, python = committed_copy(tmp_path / "copy"), tmp_path / "venv/bin/python"
    subprocess.run([*UV, "venv", "--python", sys.executable, tmp_path / "venv"], check=True)
    if source == "wheel":
        subprocess.run([*UV, "build", "--wheel", "--out-dir", tmp_path / "dist", copy], check=True)
    requirement = next(tmp_path.glob("dist/*.whl")) if source == "wheel" else f"git+{copy.as_uri()}"
    subprocess.run([*UV, "pip", "install", "--python", python, "--no-deps", requirement], check=True)
    shutil.rmtree(copy)
    # Dependencies are borrowed by path. That does not follow the link to the checkout, which lies in a .pth file.
    packages = next(tmp_path.glob("venv/lib/*/site-packages"))
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    found = subprocess.check_output([python, "-c", "import ab_assets; print(ab_assets.__file__)"], cwd=tmp_path)
    assert Path(os.fsdecode(found).strip()).is_relative_to(packages)

    program, port = python.with_name("ab-assets"), free_port()
    assert "conversion" in subprocess.check_output([program, "demo"], cwd=tmp_path, text=True)
    assert "<svg" in (tmp_path / "demo/.ab/global/pages/experiments/checkout.html").read_text()
    with serving(tmp_path / "demo", [program, "ui", "--port", str(port)]):
        wait_until(lambda: is_listening(port), "the webserver starts")
        query = json.dumps({"query": "{ assetNodes { assetKey { path } } }"}).encode()
        request = urllib.request.Request(
            f"http://127.0.0.1:{port}/graphql", query, {"Content-Type": "application/json"}
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            assets = [node["assetKey"]["path"] for node in json.load(response)["data"]["assetNodes"]]
    assert ["global", "posteriors"] in assets
    assert ["apac", "raw", "views"] in assets
