"""Uploads in a browser: their controls, their privacy, and how long the server retains them."""

import codecs
import io
import sys

import numpy as np
import pandas as pd
import tomli_w
from playwright.sync_api import expect

from prsgd_core import TableProblem
from support.browser_actions import (
    SMALL_QUERY,
    click_button,
    download_file,
    enter_text,
    open_lessons_page,
    upload_file,
    wait_for_query,
)
from support.servers import start_server, wait_for_render, wait_until

# Explicit step sizes, so that no pilot run is needed.
FIXED_STEPS_QUERY = "n=200&replications=8&eta0=0.1&max_step=1&burn_in=0&ridge=1"
MARKUP_NAME = "<img src=x> **m** =1+1"
# `prsgd app`, with a thread that writes the number of retained tables, and whether any file is retained.
MONITOR_SCRIPT = """
import gc, pathlib, sys, threading, time
from prsgd_ui.cli import app

def write_status_forever():
    while True:
        time.sleep(1)
        upload = sys.modules.get("prsgd_ui.streamlit_app.upload")
        if hasattr(upload, "_UPLOADS_BY_SESSION"):
            table_count = len(upload._UPLOADS_BY_SESSION)
            # gc.get_objects keeps every object alive, so it runs only after the tables are collected.
            has_file = table_count > 0 or any(
                type(item).__name__ in ("UploadedFile", "UploadedFileRec") for item in gc.get_objects()
            )
            pathlib.Path({status_path!r}).write_text(f"tables={{table_count}} has_file={{has_file}}")

threading.Thread(target=write_status_forever, daemon=True).start()
app()
"""
RECORD_SOCKETS_SCRIPT = """window.WebSocket = class extends WebSocket {
    constructor(...parameters) { super(...parameters); (window.sockets ??= []).push(this); }
}"""


def make_patient_table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {MARKUP_NAME: rng.normal(5, 1, 200).round(2), "höhe": rng.normal(0, 1, 200).round(2)}
    )
    return table.assign(ill=np.where(rng.random(200) < 0.4, "yes", "no"))


def upload_german_csv(page, table):
    """Upload `table` with a title line, semicolons, decimal commas and the encoding cp1252."""
    text = "A title\n" + table.to_csv(index=False, sep=";", decimal=",")
    upload_file(page, "people.csv", text.encode("cp1252"))


def upload_normal_table(page, column_count):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, column_count)).round(2)).add_prefix("c")
    upload_file(page, "table.csv", table.to_csv(index=False).encode())


def select_option(page, label, option):
    combobox = page.get_by_role("combobox", name=label)
    combobox.click()
    combobox.fill(option)  # A long list renders only its first options.
    page.get_by_role("option", name=option).click()


def test_an_upload_is_parsed_simulated_and_private_to_its_session(page, server):
    table = make_patient_table()
    page.goto(f"{server}/your_data?n=5000")
    expect(page.locator(".page-content")).to_contain_text("11 coefficients")
    upload_german_csv(page, table)
    assert "your table" in wait_for_render(page, "has 3 coefficients").lower()
    content = page.locator(".page-content")
    for text in (MARKUP_NAME, "höhe", "200 rows", "'yes' is 1", "logistic"):
        expect(content).to_contain_text(text)
    expect(content.get_by_role("cell", name="falls short").first).to_be_visible()
    assert not page.locator("img[src=x]").count()
    assert "ill" not in page.url

    with page.context.new_page() as other_session:
        other_session.goto(page.url)
        expect(other_session.locator(".headline")).to_contain_text("uploaded again")
        assert "höhe" not in other_session.content()
        open_lessons_page(other_session)

    enter_text(page, "Burn-in", "150")
    assert "burn-in of 150" in wait_for_render(page, "first 150 steps")
    wait_for_query(page, burn_in=150)

    open_lessons_page(page)
    page.go_back()
    wait_for_render(page, "has 3 coefficients")

    upload_german_csv(page, table.assign(leak=table["ill"] == "yes")[["leak", "höhe", "ill"]])
    expect(page.get_by_test_id("stAlert")).to_contain_text("'leak")
    expect(content).to_have_count(0)
    enter_text(page, "Penalty", "0.1")
    wait_for_render(page, "leak = true")


def test_an_experiment_file_cannot_make_the_server_read_a_path(page, server, tmp_path):
    make_patient_table().to_csv(tmp_path / "private.csv", index=False)
    problem = {"kind": "table", "path": str(tmp_path / "private.csv"), "response": "x", "model": "linear"}
    page.goto(f"{server}/?{SMALL_QUERY}&grid=3")
    click_button(page, "Files")
    upload_file(page, "experiment.toml", tomli_w.dumps({"problem": problem, "arms": [{}]}).encode())
    expect(page.get_by_test_id("stAlert")).to_contain_text("not allowed here")


def test_sizes_that_exceed_a_limit_for_the_new_table_become_automatic(page, server):
    page.goto(f"{server}/your_data?replications=50000&n=100000")
    page.get_by_text("This would take").wait_for()
    upload_normal_table(page, column_count=80)
    expect(page.get_by_text("now follow the table")).to_be_visible()
    page.get_by_text("has 80 coefficients").wait_for()
    open_lessons_page(page)


def test_the_controls_determine_the_fit_and_persist_across_navigation(page, server):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(400, 44))).add_prefix("c").rename(columns={"c43": "+dose"})
    table = table.assign(typo=[*range(200), "l2", *range(199)], ill=rng.choice(["case", "control"], 400))
    workbook = io.BytesIO()
    with pd.ExcelWriter(workbook) as writer:
        table.to_excel(writer, sheet_name="all", index=False)
        table[["c0", "c1"]].to_excel(writer, sheet_name="few", index=False)
    alert = page.get_by_test_id("stAlert")
    page.goto(f"{server}/your_data?{FIXED_STEPS_QUERY}")
    wait_for_render(page, "11 coefficients")
    upload_file(page, "*my* study.xlsx", workbook.getvalue())
    expect(alert).to_contain_text("“Leave out”")
    select_option(page, "Leave out", "typo")
    page.keyboard.press("Escape")
    wait_for_render(page, "'control' is 1")
    select_option(page, "Counted as 1", "case")
    wait_for_render(page, "'case' is 1")
    expect(page.get_by_text("+dose", exact=True)).to_have_count(1)

    coefficients_csv = download_file(page, "Coefficients (CSV)")
    actual = pd.read_csv(io.BytesIO(coefficients_csv))
    problem = TableProblem(data=table, response="ill", model="logistic", exclude=["typo"], positive="case")
    np.testing.assert_allclose(actual[["estimate", "se"]], problem.coefficients()[["estimate", "se"]])
    assert coefficients_csv.startswith(codecs.BOM_UTF8)
    assert actual["term"].iloc[-1] == "'+dose"
    assert set(actual["positive"]) == {"case"}
    click_button(page, "Files")
    assert set(pd.read_csv(io.BytesIO(download_file(page, "Summary (CSV)")))["positive"]) == {"case"}
    page.keyboard.press("Escape")

    open_lessons_page(page)
    page.go_back()
    wait_for_render(page, "'case' is 1")
    expect(page.get_by_text("*my* study.xlsx", exact=True)).to_be_visible()
    select_option(page, "Sheet", "few")
    wait_for_render(page, "linear model of 'c1'")
    expect(alert).to_contain_text("“Leave out”: 'typo'")
    select_option(page, "Sheet", "all")
    wait_for_render(page, "'case' is 1")
    assert download_file(page, "Coefficients (CSV)") == coefficients_csv
    page.get_by_role("button", name="Remove", exact=True).click()
    wait_for_render(page, "11 coefficients")

    polish_table = table[["c0", "c1"]].set_axis(["x", "płaca"], axis=1)
    upload_file(page, "płace.csv", polish_table.to_csv(index=False).encode("cp1250"))
    wait_for_render(page, "“Encoding”")
    select_option(page, "Encoding", "Central European")
    wait_for_render(page, "linear model of 'płaca'")


def test_an_upload_survives_a_reconnection_and_is_freed_after_its_tab_closes(browser, tmp_path):
    status_path = tmp_path / "status"
    status_path.touch()

    def wait_for_status(expected):
        wait_until(lambda: status_path.read_text() == expected, 60, expected)

    command = (sys.executable, "-c", MONITOR_SCRIPT.format(status_path=str(status_path)))
    with start_server(command, STREAMLIT_SERVER_DISCONNECTED_SESSION_TTL="12") as server:
        with browser.new_page() as page:
            page.add_init_script(RECORD_SOCKETS_SCRIPT)
            page.goto(f"{server.url}/your_data?{FIXED_STEPS_QUERY}")
            wait_for_render(page, "11 coefficients")
            upload_normal_table(page, column_count=3)
            wait_for_render(page, "has 3 coefficients")
            page.evaluate("sockets.at(-1).close()")
            page.wait_for_function("sockets.length > 1 && sockets.at(-1).readyState == WebSocket.OPEN")
            enter_text(page, "Penalty", "0.1")
            wait_for_render(page, "has 3 coefficients")
            wait_for_status("tables=1 has_file=True")
        wait_for_status("tables=0 has_file=False")
