"""A notebook of two cells, of which the first shows a widget."""

import json
import os
from pathlib import Path

from playwright.sync_api import expect

SETUP = """
import numpy as np
from skadanorm import BudgetedS3VMClassifier
from skadanorm.labeling import LabelPool, LabelWidget

NAMES = np.array(["billing", "bug", "shipping"])
truth = NAMES[np.arange(150) % 3]
X = 9 * np.eye(3)[np.arange(150) % 3] + np.random.default_rng(0).normal(size=(150, 3))
texts = [f"{name} ticket {row}" for row, name in enumerate(truth)]

def make(show=texts, given=0, guesses=None, **options):
    global pool
    pool = LabelPool(X, guesses=guesses, random_state=0)
    pool.add(np.arange(given), truth[:given])
    return LabelWidget(pool, show, path="answers.jsonl", **options)
"""
PANEL = "window.jupyterapp.shell.currentWidget"
READING_MS = 300  # longer than the widget's guard against a bouncing key


class Notebook:
    def __init__(self, page, address, folder):
        self.page, self.path, self.errors = page, folder / "answers.jsonl", []
        page.on("pageerror", self._note_error)
        page.goto(address)
        self.wait_for_kernel()
        self.command("application:toggle-left-area")
        self.evaluate(SETUP)
        self.widget = page.locator(".sl-root").first

    def _note_error(self, error):
        if "blob:" in (error.stack or ""):  # where anywidget loads the script from
            self.errors.append(error.stack)

    def wait_for_kernel(self):
        kernel = (
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
        )
        self.page.wait_for_function(f"{kernel}?.connectionStatus === 'connected'")

    def command(self, name, **arguments):
        self.page.evaluate(
            "async ([name, args]) => { await jupyterapp.commands.execute(name, args) }",
            [name, arguments],
        )

    def evaluate(self, code, expression="None"):
        """Run code in the kernel, and return an expression's repr."""
        reply = self.page.evaluate(
            f"""async ([code, value]) => (await {PANEL}.sessionContext.session.kernel
                .requestExecute({{code, user_expressions: {{value}}}}).done).content""",
            [code, expression],
        )
        assert reply["status"] == "ok", reply
        return reply["user_expressions"]["value"]["data"]["text/plain"]

    def run(self, code):
        """Run the first cell, and click the row that its widget shows."""
        self.page.evaluate(
            f"""code => {{
                const {{content}} = {PANEL};
                content.activeCellIndex = 0;
                content.activeCell.model.sharedModel.setSource(code);
            }}""",
            code,
        )
        self.command("notebook:clear-cell-output")
        expect(self.widget).to_have_count(0)
        self.command("notebook:run-cell")
        self.wait_for_row()
        self.part("stage").click()

    def cells(self):
        """The type and the count of runs of each cell, and the rest of their source."""
        return self.page.evaluate(
            f"""{PANEL}.content.widgets.map(({{model}}) =>
                [model.type, model.executionCount, model.sharedModel.getSource()])"""
        )

    def part(self, name):
        return self.widget.locator(f".sl-{name}")

    def button(self, name):
        return self.widget.get_by_role("button", name=name, exact=True)

    def settle(self):
        expect(self.widget).to_have_attribute("aria-busy", "false")
        self.page.wait_for_timeout(READING_MS)

    def wait_for_row(self):
        expect(self.part("row")).to_be_visible()
        self.settle()

    def row(self):
        return int(self.part("row").inner_text().split()[1])

    def truth(self):
        return self.part("text").inner_text().split()[0]

    def press(self, key, typed=""):
        self.page.keyboard.type(typed)
        self.page.keyboard.press(key)
        self.settle()

    def click(self, locator):
        locator.click()
        self.settle()

    def saved(self):
        """The file's answers, as (row, action, label)."""
        lines = map(json.loads, self.path.read_text("utf-8").splitlines())
        return [(n["row"], n["action"], n.get("label")) for n in lines if "row" in n]

    def screenshot(self, name):
        if folder := os.environ.get("SCREENSHOTS"):
            self.widget.screenshot(path=Path(folder) / f"{name}.png")
