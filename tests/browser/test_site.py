"""The pages that `prsgd site` writes, in a browser, compared with the app's."""

import gzip
from urllib.parse import urlencode, urlparse

import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from prsgd_ui.cli import app
from prsgd_ui.export.site_markup import get_file_name
from prsgd_ui.pages.lessons import LESSONS
from prsgd_ui.pages.menu import HOME_PAGE, PAGES
from support.browser_actions import click_button, click_link, click_slider, wait_for_beta, wait_for_query
from support.servers import get_plotted_data, start_file_server, wait_for_render

MAX_FIRST_LOAD_BYTES = 2e6  # Gzipped.


@pytest.fixture(scope="module")
def site_directory(tmp_path_factory, server):  # `server` puts these tests on one xdist worker.
    output_directory = tmp_path_factory.mktemp("host") / "my course" / "sgd"
    result = CliRunner().invoke(app, ["site", "--quick", "--out", str(output_directory)])
    assert result.exit_code == 0, result.output
    return output_directory


@pytest.fixture
def index_url(site_directory):
    return (site_directory / "index.html").as_uri()


@pytest.mark.parametrize(
    ("page_path", "query"),
    [
        ("explorer", {"alpha": 0.6, "beta": 0.85, "method": "identity", "corrected": "true"}),
        ("explorer", {"lesson": "constant", "run": 1, "answers": 0}),
        ("clt", {"at": 100}),
    ],
)
def test_a_link_gives_the_same_headline_and_data_as_in_the_app(
    site_directory, page, server, page_path, query
):
    page.goto(f"{server}/{page_path.removeprefix(HOME_PAGE.path)}?{urlencode(query)}")
    expected_headline = wait_for_render(page)
    expected_data = get_plotted_data(page)
    page.goto(f"{(site_directory / get_file_name(page_path)).as_uri()}?{urlparse(page.url).query}")
    assert wait_for_render(page) == expected_headline
    assert get_plotted_data(page) == expected_data
    expect(page.locator(".notice")).to_be_hidden()


def test_pages_and_lessons_load_under_a_base_path_with_no_external_request(site_directory, page):
    request_urls, responses = [], []
    page.on("request", lambda request: request_urls.append(request.url))
    page.on("response", lambda response: responses.append(response))
    page.emulate_media(reduced_motion="reduce")
    with start_file_server(site_directory.parents[1]) as host_url:
        base_url = f"{host_url}/my%20course/sgd/"
        page.goto(base_url)
        wait_for_render(page)
        file_names = {url.removeprefix(base_url).partition("?")[0] or "index.html" for url in request_urls}
        gzipped_sizes = [len(gzip.compress((site_directory / name).read_bytes())) for name in file_names]
        assert sum(gzipped_sizes) < MAX_FIRST_LOAD_BYTES

        for app_page in PAGES.values():
            click_link(page.get_by_role("navigation"), app_page.title)
            expect(page.locator("h1")).to_have_text(app_page.question)
            page.locator(".js-plotly-plot").first.wait_for()
            expect(page.locator("footer")).to_contain_text("precomputed")
            for link_path in page.locator("a").evaluate_all("links => links.map((link) => link.pathname)"):
                assert (site_directory / link_path.rpartition("/")[2]).exists()

        page.get_by_role("link", name="Lessons", exact=True).click()
        expect(page.locator(".lessons a")).to_have_count(len(LESSONS))
        click_link(page, f"3. {LESSONS['above'].title}")
        for lesson in (LESSONS["above"], LESSONS["cliff"]):
            expect(page.locator(".page-content")).to_be_hidden()
            click_button(page, "I have a prediction")
            page.locator(".js-plotly-plot").first.wait_for()
            expect(page.locator(".answer details")).to_contain_text(lesson.answer)
            expect(page.locator(".notice")).to_be_hidden()
            click_link(page, "Next lesson")
    assert [url for url in request_urls if not url.startswith(base_url)] == []
    assert [response.url for response in responses if response.status >= 400] == []


def test_controls_change_the_content_and_the_url_restores_it(index_url, page):
    page.goto(index_url)
    wait_for_render(page)
    click_slider(page, "β", 0.82)
    page.get_by_role("slider", name="α").press("ArrowLeft")
    page.get_by_label("Method").select_option("identity")
    page.get_by_label("Subtract the remainder").check()
    wait_for_render(page, "remainder subtracted")
    headline = wait_for_beta(page, 1.05)
    data = get_plotted_data(page)
    expect(page.locator(".slider")).to_contain_text("threshold 0.8")
    wait_for_query(page, alpha=0.6, beta=1.05, method="identity", corrected="true")
    page.reload()
    assert wait_for_render(page, "Plain SGD") == headline
    assert get_plotted_data(page) == data


def test_a_homework_link_hides_answers_controls_and_the_menu(index_url, page):
    page.goto(f"{index_url}?beta=0.75&show=beta&answers=0&embed=true")
    assert wait_for_render(page, "α = 0.7, SA-RMSProp, d = 5, κ = 4") == ""
    expect(page.get_by_role("slider")).to_have_count(1)
    visible_text = page.locator("body").inner_text()
    for hidden_text in ("0.85", "threshold", "predicted", "How β enters", "Lessons"):
        assert hidden_text not in visible_text


def test_settings_that_were_not_precomputed_are_reported_as_plain_text(index_url, page):
    page.goto(f"{index_url}?beta=0.93&seed=4&method=<img src=x>&lesson=constructor&show=__proto__,beta")
    wait_for_beta(page, 0.95)
    expect(page.locator(".notice")).to_contain_text("seed = 4, beta = 0.93, method = <img src=x>.")
    page.get_by_role("slider").press("ArrowRight")
    wait_for_query(page, beta=1, seed=0, method="sa_rmsprop")
    expect(page.locator(".notice")).to_be_hidden()


def test_svg_previews_follow_the_slider_until_plotly_loads(site_directory, page):
    page.route("**/plotly.min.js*", lambda route: route.abort())
    with start_file_server(site_directory) as host_url:
        page.goto(host_url)
        figure = page.locator("figure[data-name=coverage]")
        expect(figure.locator(".svg-preview text")).to_contain_text(
            ["100,000", "0%", "100%", "n, steps", "coverage"]
        )
        initial_marks = figure.locator(".marks").inner_html()
        click_slider(page, "β", 0.82)
        expect(figure.locator(".labels")).to_contain_text("β = 1.05")
        assert figure.locator(".marks").inner_html() != initial_marks
        page.unroute("**/plotly.min.js*")
        click_slider(page, "β", 0.25)
        wait_for_beta(page, 0.6)
        expect(page.locator(".svg-preview *")).to_have_count(0)
