"""Navigation between pages, lessons and links, and input in Streamlit's widgets."""

from playwright.sync_api import expect

from prsgd_ui.pages.lessons import LESSONS
from prsgd_ui.pages.menu import PAGES
from support.browser_actions import (
    SMALL_QUERY,
    click_button,
    click_link,
    enter_text,
    open_lessons_page,
    parse_query,
    upload_file,
    wait_for_beta,
    wait_for_query,
)
from support.servers import wait_for_render

DELAY_REQUESTS_SCRIPT = """window.WebSocket = class extends WebSocket {
    send(message) { setTimeout(() => super.send(message), 150); }
}"""


def test_the_menu_and_the_leave_button_restore_the_users_settings_after_a_lesson(page, server):
    page.goto(f"{server}/?{SMALL_QUERY}&grid=3&beta=0.93")
    headline = wait_for_beta(page, 0.93)
    question = page.locator(".st-key-question")
    open_lessons_page(page)
    click_link(page, LESSONS["constant"].title)
    expect(question).to_contain_text(LESSONS["constant"].title)
    click_link(page, "Explorer")
    assert wait_for_beta(page, 0.93) == headline
    page.go_back()
    expect(question).to_contain_text(LESSONS["constant"].title)
    open_lessons_page(page)
    click_link(page, "Explorer")
    assert wait_for_beta(page, 0.93) == headline
    page.go_back()
    click_link(page, LESSONS["below"].title)
    click_button(page, "Leave the lesson")
    assert wait_for_beta(page, 0.93) == headline
    page.reload()
    assert wait_for_render(page) == headline
    expect(question).to_have_count(0)


def test_the_menu_leaves_a_homework_link_and_reset_restores_the_defaults(page, server):
    page.goto(f"{server}/proposition?{SMALL_QUERY}&alpha=0.575")
    wait_for_render(page)
    alpha_value = page.get_by_test_id("stSliderThumbValue").first
    expect(alpha_value).to_have_text("0.575")
    page.goto(f"{server}/proposition?{SMALL_QUERY}&answers=0&show=eta0")
    assert wait_for_render(page) == ""
    click_button(page, "Theory")
    page.get_by_text(PAGES["proposition"].title, exact=True).click()
    expect(alpha_value).to_have_text("0.575")
    page.wait_for_url(lambda url: "answers" not in url and parse_query(url).get("alpha") == "0.575")
    click_button(page, "Reset")
    wait_for_query(page, alpha=0.7)
    assert parse_query(page.url)["n"] != "1000"


def test_a_lesson_with_changed_settings_neither_shows_nor_shares_its_answer(page, server):
    page.goto(f"{server}/?lesson=below&run=1&{SMALL_QUERY}&grid=3")
    wait_for_render(page)
    answer = page.get_by_text("Answer", exact=True)
    share_link = page.get_by_test_id("stCode")
    expect(answer).to_have_count(0)
    click_button(page, "Share")
    page.get_by_text("Hide the verdict").click()
    page.get_by_text("For an iframe").click()
    expect(share_link).to_contain_text("embed=true")
    expect(share_link).not_to_contain_text("lesson=")
    page.keyboard.press("Escape")
    click_button(page, "Back to the lesson's settings")
    answer.wait_for()
    click_button(page, "Share")
    expect(share_link).to_contain_text("lesson=below&run=0&answers=0")
    expect(share_link).to_contain_text("embed=true")


def test_a_lesson_runs_after_the_prediction_and_links_to_the_next(page, server):
    page.goto(f"{server}/lessons")
    click_link(page, LESSONS["below"].title)
    expect(page.locator(".st-key-question")).to_contain_text(LESSONS["below"].question)
    start_button = page.get_by_role("button", name="I have a prediction")
    expect(start_button).to_be_visible()
    assert not page.locator(".page-content").count()
    start_button.click()
    wait_for_beta(page, 0.6)
    page.get_by_text("Answer", exact=True).click()
    expect(page.get_by_text(LESSONS["below"].answer[:25])).to_be_visible()
    click_link(page, "Next lesson")
    start_button.click()
    wait_for_beta(page, 1)


def test_a_shared_link_hides_answers_and_controls(page, server):
    page.goto(f"{server}/?lesson=below&run=1")
    wait_for_render(page)
    hideable_parts = [
        page.get_by_text("Answer", exact=True),
        page.get_by_role("button", name="More settings"),
        page.locator(".st-key-notes"),
    ]
    for part in hideable_parts:
        expect(part).to_be_visible()
    click_button(page, "Share")
    page.get_by_text("Hide the verdict").click()
    expect(page.get_by_test_id("stCode")).to_contain_text("answers=0")
    url = page.get_by_test_id("stCode").inner_text().strip()
    assert parse_query(url)["beta"] == "0.6"
    page.goto(f"{url}&show=beta&embed=true")
    click_button(page, "I have a prediction")
    assert wait_for_render(page) == ""
    expect(page.get_by_role("slider")).to_have_count(1)
    for part in hideable_parts:
        expect(part).to_have_count(0)


def test_number_inputs_parse_separators_and_report_ambiguous_values(page, server):
    page.goto(f"{server}/your_data?{SMALL_QUERY}")
    alert = page.get_by_test_id("stAlert")
    rows = "\n".join(f"{index % 7},{index % 5}" for index in range(60))
    upload_file(page, "table.csv", f"x,y\n{rows}".encode())
    enter_text(page, "Penalty", "1,500")
    expect(alert).to_contain_text("penalty = '1,500'")
    enter_text(page, "Penalty", "0,05")
    wait_for_render(page, "Your table")
    for label, text, expected_text in (("Replications", "2e1", "20"), ("n, steps", "3 000", "3,000")):
        expect(enter_text(page, label, text)).to_have_value(expected_text)
    expect(enter_text(page, "Step cap", "0,05")).to_have_value("0.05")
    expect(enter_text(page, "Step cap", "1,500")).to_have_value("0.05")
    expect(alert).to_contain_text("max_step = '1,500'")
    enter_text(page, "Step cap", "")
    wait_for_query(page, max_step="auto", n=3000, replications=20)


def test_rapid_key_presses_on_a_slider_are_all_applied_on_a_slow_network(page, server):
    page.add_init_script(DELAY_REQUESTS_SCRIPT)
    page.goto(f"{server}/clt?{SMALL_QUERY}&level=0.935")
    wait_for_render(page)
    page.get_by_role("slider", name="Confidence level").focus()
    for _ in range(12):
        page.keyboard.press("ArrowRight", delay=40)
    wait_for_render(page, "99.5%")
    expect(page.get_by_test_id("stSliderThumbValue").first).to_have_text("0.995")
