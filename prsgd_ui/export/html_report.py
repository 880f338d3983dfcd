"""A page's content as one self-contained HTML file."""

import html
import json

from prsgd_ui.assets import PLOTLY_SCRIPT, bundle_script, read_asset
from prsgd_ui.page_model.content import PageContent
from prsgd_ui.plotting import palette

_TEMPLATE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
body {{ margin: 2rem auto; padding: 0 1.5rem; max-width: 84rem; font: 16px/1.5 sans-serif; color: {ink}; }}
h1 {{ font-family: serif; }}
@media screen and (prefers-color-scheme: dark) {{ body {{ color: {dark_ink}; background: {dark_paper}; }} }}
{style}
</style>
<h1>{title}</h1>
<main></main>
<script>{plotly}</script>
<script type="module">
{script}.renderReport({payload});
</script>
</html>
"""


def encode_script_json(value: object) -> str:
    """Encode `value` as JSON for a <script> element, escaping "<" so that no string can close it."""
    return json.dumps(value).replace("<", "\\u003c")


def render_standalone_html(title: str, content: PageContent) -> bytes:
    """Return an HTML document that shows `content`, with its scripts and styles inlined."""
    payload = {  # Payload in frontend/payload.d.ts.
        "board": content.to_json(),
        **palette.THEME,
        "status": {"running": False, "fraction": 1, "text": ""},
        "view": "",
    }
    return _TEMPLATE.format(
        title=html.escape(title),
        ink=palette.FOREGROUND,
        dark_ink=palette.DARK[palette.FOREGROUND],
        dark_paper=palette.DARK[palette.BACKGROUND],
        style=read_asset("styles/page-content.css"),
        script=bundle_script("report.js"),
        plotly=PLOTLY_SCRIPT.read_text(),
        payload=encode_script_json(payload),
    ).encode()
