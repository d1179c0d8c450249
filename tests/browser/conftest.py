"""One JupyterLab on localhost, and one Chromium that drives it.

pytest leaves this folder out unless it is named: `pytest -n0 tests/browser`. It needs
jupyterlab, playwright, and `chromium` on the path. SCREENSHOTS=folder keeps pictures.
"""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time

import pytest
from playwright.sync_api import expect, sync_playwright

from .notebook import Notebook

CHROMIUM_FLAGS = ["--disable-background-networking", "--disable-component-update"]
expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("notebooks")


@pytest.fixture(scope="session")
def server(folder, tmp_path_factory):
    """The address of a notebook, on a server that knows none of the user's settings."""
    home, token = tmp_path_factory.mktemp("jupyter"), secrets.token_hex()
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    cell = {"cell_type": "code", "source": "", "metadata": {}, "outputs": []}
    cells = [cell | {"id": name, "execution_count": None} for name in "ab"]
    notebook = {"nbformat": 4, "nbformat_minor": 5, "metadata": {"kernelspec": kernel}}
    (folder / "test.ipynb").write_text(json.dumps(notebook | {"cells": cells}))
    names = [
        "JUPYTER_CONFIG_DIR",
        "JUPYTER_DATA_DIR",
        "JUPYTER_RUNTIME_DIR",
        "IPYTHONDIR",
    ]
    options = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--port=0",
        "--expose-app-in-browser",
        "--LabApp.news_url=None",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    with (home / "log").open("w") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", "jupyterlab", *options],
            cwd=folder,
            env=os.environ | dict.fromkeys(names, str(home)) | {"JUPYTER_TOKEN": token},
            stdout=log,
            stderr=log,
        )
    try:
        while "is running at" not in (text := (home / "log").read_text()):
            assert process.poll() is None, text
            time.sleep(0.1)
        port = json.loads(next(home.glob("jpserver-*.json")).read_text())["port"]
        yield f"http://127.0.0.1:{port}/lab/tree/test.ipynb?token={token}"
    finally:
        process.terminate()
        process.wait()


@pytest.fixture(scope="session")
def lab(server, folder):
    chromium = shutil.which("chromium")
    assert chromium, "These tests need chromium on the path."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=CHROMIUM_FLAGS
        )
        page = browser.new_page(viewport={"width": 1200, "height": 1000})
        page.set_default_timeout(60_000)
        yield Notebook(page, server, folder)
        browser.close()


@pytest.fixture
def notebook(lab):
    lab.path.unlink(missing_ok=True)
    yield lab
    errors, lab.errors[:] = lab.errors.copy(), []
    assert errors == []
