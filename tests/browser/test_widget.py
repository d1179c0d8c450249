"""The widget in JupyterLab, as a person uses it."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from .notebook import PANEL, SETUP

CLASSES = ["billing", "bug", "shipping"]


def test_the_keyboard_alone_labels_skips_and_undoes(notebook):
    notebook.run("make()")
    notebook.screenshot("start")
    first = notebook.row()
    notebook.press("Enter", "billnig")
    expect(notebook.part("message")).to_contain_text("No class matches")
    notebook.screenshot("typo")
    notebook.press("Escape")
    assert notebook.saved() == []

    rows = []
    for key, typed in [
        ("Shift+Enter", "billing"),
        ("Shift+Enter", "bug"),
        ("Enter", "BI"),
        ("2", ""),
        ("ArrowRight", ""),
    ]:
        rows.append(notebook.row())
        notebook.press(key, typed)
    labels = ["billing", "bug", "billing", "bug"]
    given = [(row, "label", label) for row, label in zip(rows, labels, strict=False)]
    assert rows[0] == first
    assert notebook.saved() == [*given, (rows[4], "skip", None)]
    assert notebook.evaluate("", f"pool.y_[{rows[:4]}].tolist()") == repr(labels)

    notebook.press("ArrowLeft")
    notebook.press("Control+z")
    assert notebook.row() == rows[3]
    expect(notebook.part("progress")).to_contain_text("3 of 150 labeled")
    assert "3 labeled in 2 classes, 0 skipped" in notebook.evaluate("", "pool")


def test_its_keys_do_not_reach_the_notebook(notebook):
    notebook.run("make(given=6)")
    before = notebook.cells()
    for mode in "Label", "Report":  # with and without a box to type in
        notebook.click(notebook.button(mode))
        for key in [*"abddxmz00", "Shift+Enter", "Control+Enter", "ArrowDown"]:
            notebook.page.keyboard.press(key)
        notebook.settle()
        assert notebook.cells() == before
        assert notebook.page.evaluate(f"{PANEL}.content.activeCellIndex") == 0
    assert notebook.saved()[6][2] == "abddxmz00"
    notebook.press("Escape")
    notebook.page.keyboard.press("ArrowDown")
    notebook.page.wait_for_function(f"{PANEL}.content.activeCellIndex === 1")


def test_a_double_press_answers_only_the_row_that_was_seen(notebook):
    notebook.run("make(given=6)")
    row, proposal = notebook.row(), notebook.truth()
    expect(notebook.part("message")).to_contain_text(f"The model says {proposal}")
    # In the page, where the second press can follow the next row at once.
    notebook.widget.evaluate("""root => {
        const press = () => document.activeElement.dispatchEvent(
            new KeyboardEvent("keydown", {key: "Enter", bubbles: true}));
        const again = new KeyboardEvent("keydown", {key: "Enter", bubbles: true});
        const turn = root.dataset.turn;
        press();
        press();
        return new Promise(done => new MutationObserver((_, observer) => {
            if (root.dataset.turn === turn || root.ariaBusy === "true") return;
            observer.disconnect();
            done(document.activeElement.dispatchEvent(again));
        }).observe(root, {attributes: true}));
    }""")
    notebook.settle()
    assert notebook.saved()[6:] == [(row, "label", proposal)]

    notebook.page.keyboard.down("1")
    notebook.settle()
    notebook.page.keyboard.down("1")  # held, so it repeats
    notebook.page.keyboard.up("1")
    notebook.settle()
    assert len(notebook.saved()) == 8


def test_quick_clicks_count(notebook):
    notebook.run("make(given=6)")
    for n_clicks in 1, 2, 3:  # as the browser counts those that follow each other
        notebook.part("option").first.hover()
        notebook.page.mouse.down(click_count=n_clicks)
        notebook.page.mouse.up(click_count=n_clicks)
        notebook.settle()
    expect(notebook.part("progress")).to_contain_text("9 of 150 labeled")
    notebook.button("Undo").click(click_count=3)
    expect(notebook.part("progress")).to_contain_text("6 of 150 labeled")


def test_a_text_can_be_selected_and_the_notebook_saved(notebook):
    notebook.run("make(given=6)  # to be saved")
    box, mouse = notebook.part("text").bounding_box(), notebook.page.mouse
    mouse.move(box["x"] + 1, box["y"] + 8)
    mouse.down()
    notebook.settle()
    mouse.move(box["x"] + 300, box["y"] + 8, steps=4)
    mouse.up()
    notebook.press("Control+c")
    selected = notebook.page.evaluate("String(getSelection())")
    assert selected == notebook.part("text").inner_text()
    notebook.press("Enter", "ship")
    assert notebook.saved()[-1][2] == "shipping"

    notebook.page.wait_for_function(f"{PANEL}.context.model.dirty")
    notebook.press("Control+s")
    notebook.page.wait_for_function(f"!{PANEL}.context.model.dirty")
    assert "to be saved" in notebook.path.with_name("test.ipynb").read_text()


def test_the_keys_of_an_input_method_answer_nothing(notebook):
    notebook.run("make(given=6)")
    keyboard = notebook.page.context.new_cdp_session(notebook.page)

    def compose(draft, text):
        ends = {"selectionStart": len(draft), "selectionEnd": len(draft)}
        keyboard.send("Input.imeSetComposition", {"text": draft, **ends})
        for key in "ArrowDown", "1", "Enter":  # which choose among its candidates
            event = {"type": "rawKeyDown", "key": key, "windowsVirtualKeyCode": 229}
            keyboard.send("Input.dispatchKeyEvent", event)
        keyboard.send("Input.insertText", {"text": text})
        notebook.settle()

    compose("へんきん", "返金")
    assert len(notebook.saved()) == 6
    notebook.press("Shift+Enter")
    compose("へん", "返")
    notebook.screenshot("input_method")
    notebook.press("Enter")
    compose("\uff12", "\uff12")  # a digit of full width
    notebook.press("Enter")
    assert [label for _, _, label in notebook.saved()[6:]] == ["返金", "返金", "bug"]


def test_the_mouse_alone_labels_corrects_and_merges(notebook):
    notebook.run("make(classes=NAMES)")
    option = notebook.part("option").filter
    rows = []
    for name in CLASSES:
        rows.append(notebook.row())
        notebook.click(option(has_text=name))
    notebook.click(notebook.part("answer").last)
    assert notebook.row() == rows[0]
    notebook.click(notebook.button("Take back"))
    assert notebook.saved()[-1] == (rows[0], "clear", None)

    notebook.part("count").filter(has_text="bug").click()
    notebook.page.keyboard.type("shipping")
    notebook.screenshot("merge")
    notebook.click(notebook.button("Merge"))
    labels = f"pool.y_[{rows[1:]}].tolist()"
    assert notebook.evaluate("", labels) == "['shipping', 'shipping']"
    notebook.click(notebook.button("Undo"))
    assert notebook.evaluate("", labels) == "['bug', 'shipping']"

    notebook.widget.get_by_role("searchbox").fill("ticket 149")
    expect(notebook.part("answer")).to_have_text([re.compile("^shipping ticket 149")])


def test_checking_finding_auditing_and_the_report(notebook):
    notebook.run("widget = make(given=30); pool.add(30, 'bug'); widget")
    notebook.click(notebook.button("Check"))
    expect(notebook.part("row")).to_have_text("Row 30")
    notebook.screenshot("check")
    notebook.press("Enter", "bil")
    assert notebook.saved()[-1] == (30, "confirm", "billing")

    notebook.click(notebook.button("Find"))
    notebook.press("Enter", "ship")
    notebook.wait_for_row()
    for _ in range(2):
        assert notebook.truth() == "shipping"
        notebook.press("Enter")
    expect(notebook.part("context")).to_contain_text("12 found; at most")
    notebook.screenshot("find")

    notebook.click(notebook.button("Audit"))
    notebook.part("size").fill("14")
    notebook.screenshot("before_audit")
    notebook.click(notebook.button("Start an audit"))
    for left in range(14, 4, -1):
        expect(notebook.part("context")).to_contain_text(f"{left} random rows")
        assert notebook.widget.locator("[aria-selected=true]").count() == 0
        assert "model says" not in notebook.part("message").inner_text()
        notebook.press(str(CLASSES.index(notebook.truth()) + 1))
    notebook.screenshot("audit")
    notebook.click(notebook.button("End the audit"))
    expect(notebook.part("report")).to_contain_text("10 rows labeled, 0 skipped")
    notebook.screenshot("report")
    notebook.part("size").fill("2")
    notebook.click(notebook.button("Add to this audit"))
    for _ in range(2):
        notebook.wait_for_row()
        notebook.press(str(CLASSES.index(notebook.truth()) + 1))
    expect(notebook.part("report")).to_contain_text("12 rows labeled")


def test_a_guess_shows_but_not_in_an_audit(notebook):
    notebook.run(
        "import polars as pl\n"
        "frame = pl.DataFrame({'id': range(150), 'llm': truth})\n"
        "make(frame, guesses=frame['llm'])"
    )
    row = notebook.row()
    guess = CLASSES[row % 3]
    expect(notebook.part("message")).to_contain_text(
        f"The guess is {guess}. The model says {guess}"
    )
    notebook.screenshot("guess")
    notebook.press("Enter")
    assert notebook.saved() == [(row, "label", guess)]

    notebook.click(notebook.button("Audit"))
    notebook.part("size").fill("3")
    notebook.press("Enter")
    for _ in range(3):
        notebook.wait_for_row()
        expect(notebook.part("field")).to_have_text(["id"])
        expect(notebook.part("message")).to_be_empty()
        assert notebook.widget.locator("[aria-selected=true]").count() == 0
        notebook.press(str(notebook.row() % 3 + 1))
    expect(notebook.part("report")).to_contain_text("right guesses")
    notebook.screenshot("report_with_guesses")


def test_the_readmes_texts_are_labeled(notebook):
    """Its screenshot is doc/widget.png."""
    path = Path(__file__).parents[2] / "examples" / "tickets.csv"
    notebook.evaluate(f"""
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

tickets = pd.read_csv({str(path)!r})
model = make_pipeline(TfidfVectorizer(), BudgetedS3VMClassifier())
pool = LabelPool(tickets["text"], estimator=model, random_state=0)
rows = pool.suggest(59)
pool.add(rows, tickets["topic"].iloc[rows])
""")
    notebook.run("LabelWidget(pool, tickets['text'], path='tickets.answers.jsonl')")
    notebook.press("Enter")
    expect(notebook.part("progress")).to_have_text("60 of 600 labeled")
    notebook.screenshot("widget")


def test_texts_and_labels_stay_text(notebook):
    markup = "<img src=x onerror='window.ran = 1'><b>$x^2$</b>"
    notebook.run(f"make([{markup!r} + text for text in texts], given=6)")
    notebook.press("Shift+Enter", markup)
    for part in "text", "counts", "listed", "classes":
        expect(notebook.part(part)).to_contain_text(markup)
    notebook.evaluate("rows = pool.audit(3); pool.add(rows, truth[rows])")
    notebook.click(notebook.button("Report"))
    expect(notebook.part("report")).to_contain_text(markup)
    assert notebook.widget.locator("img, mjx-container").count() == 0
    assert notebook.page.evaluate("window.ran") is None


@pytest.mark.parametrize("theme", ["Dark", "Light"])
def test_many_classes_and_a_long_text_from_right_to_left_fit(notebook, theme):
    notebook.command("apputils:change-theme", theme=f"JupyterLab {theme}")
    expect(notebook.page.locator("#jupyterlab-splash")).to_have_count(0)
    notebook.run(
        "make([f'لم يصل طلبي رقم {row} حتى الآن، وأريد استرداد المبلغ. ' * 60"
        " for row in range(150)], given=9,"
        " classes=[f'intent {at} of many' for at in range(147)])"
    )
    expect(notebook.part("text")).to_have_css("direction", "rtl")
    expect(notebook.widget.locator("[aria-selected=true]")).to_be_in_viewport()
    assert notebook.widget.bounding_box()["height"] < 560
    assert notebook.widget.evaluate("root => root.scrollWidth <= root.clientWidth")
    notebook.screenshot(f"many_{theme}")
    notebook.press("PageDown")
    assert notebook.part("stage").evaluate("stage => stage.scrollTop") > 0
    notebook.press("Enter", "147")  # the class's number
    assert notebook.saved()[-1][2] == "intent 146 of many"


def test_it_fits_a_narrow_notebook(notebook):
    size = notebook.page.viewport_size
    notebook.page.set_viewport_size(size | {"width": 560})
    try:
        notebook.run("make(given=9)")
        notebook.screenshot("narrow")
        assert notebook.widget.evaluate("root => root.scrollWidth <= root.clientWidth")
        assert (
            notebook.part("side").bounding_box()["y"]
            > notebook.part("stage").bounding_box()["y"]
        )
    finally:
        notebook.page.set_viewport_size(size)


def test_frames_and_images_show(notebook):
    notebook.run(
        "import polars as pl\n"
        "note = pl.Series([None] * 150, dtype=pl.String)\n"
        "body = [text * 30 for text in texts]\n"
        "make(pl.DataFrame({'kind': truth, 'note': note, 'body': body}))"
    )
    expect(notebook.part("field")).to_have_text(["kind", "note", "body"])
    width = notebook.part("value").last.bounding_box()["width"]
    assert width > 0.8 * notebook.part("stage").bounding_box()["width"]
    notebook.screenshot("frame")
    notebook.run(
        "from sklearn.datasets import load_digits\n"
        "make(load_digits().images[:150], classes=range(10))"
    )
    expect(notebook.part("image")).to_have_js_property("naturalWidth", 8)
    notebook.press("7")
    notebook.press("Enter")
    notebook.screenshot("image")
    assert [label for _, _, label in notebook.saved()] == [7]


def test_answers_outlive_a_reloaded_page_and_a_killed_kernel(notebook):
    notebook.run("make(classes=NAMES)")
    notebook.press("1")
    row = notebook.row()
    notebook.command("docmanager:save")
    notebook.page.reload()
    notebook.wait_for_kernel()
    notebook.wait_for_row()
    assert notebook.row() == row
    notebook.part("stage").click()
    notebook.press("2")

    notebook.page.evaluate(f"""() => {{
        const {{kernel}} = {PANEL}.sessionContext.session;
        kernel.statusChanged.connect((_, status) => {{
            window.isBack ||= window.wasDead && status === "idle";
            window.wasDead ||= status.endsWith("restarting");
        }});
        const code = "import os; os._exit(1)";
        kernel.requestExecute({{code}}).done.catch(() => {{}});
    }}""")
    notebook.page.locator(".jp-Dialog button").last.click()
    notebook.page.wait_for_function("window.isBack")
    notebook.part("option").first.click()
    expect(notebook.part("message")).to_contain_text("Not saved")
    notebook.evaluate(SETUP)
    notebook.run("make(texts[::-1])")
    expect(notebook.part("progress")).to_contain_text("2 of 150 labeled")
    assert notebook.evaluate("", f"str(pool.y_[{149 - row}])") == "'bug'"
