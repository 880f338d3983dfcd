"""The boundary between Python and the JavaScript modules. Their unit tests are in tests/frontend/."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prsgd_ui.assets import FRONTEND_DIRECTORY, bundle_script
from prsgd_ui.bundler import bundle_modules
from prsgd_ui.export import site_data, site_grids, site_markup
from prsgd_ui.page_model.packed_json import pack_json
from prsgd_ui.page_model.previews import build_previews
from prsgd_ui.pages.menu import PAGES
from prsgd_ui.streamlit_app import live
from support import pages

TSC = Path(__file__).parents[2] / "node_modules" / "typescript" / "bin" / "tsc"
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda children: st.lists(children) | st.dictionaries(st.text().filter("$".__ne__), children),
)

requires_node = pytest.mark.skipif(
    not (os.environ.get("CI") or (shutil.which("node") and TSC.exists())),
    reason="Requires Node.js and `npm ci`.",
)


def evaluate_javascript(expression):
    """Evaluate `expression` in Node.js, and return its value through JSON."""
    script = f"console.log(JSON.stringify({expression}));"
    output = subprocess.check_output(["node", "--input-type=module"], input=script, encoding="utf-8")
    return json.loads(output)


def format_import(module_name):
    return f"(await import({json.dumps((FRONTEND_DIRECTORY / module_name).as_uri())}))"


def assert_unpack_restores(values):
    texts = json.dumps([pack_json(value) for value in values])
    actual = evaluate_javascript(
        f"{texts}.map((text) => JSON.parse(text)).map({format_import('unpack.js')}.unpack)"
    )
    # JavaScript has one number type, and prints a large float without an exponent.
    assert json.loads(json.dumps(actual), parse_int=float) == json.loads(json.dumps(values), parse_int=float)


@requires_node
def test_unpack_inverts_pack_json_for_arbitrary_json():
    values = []

    @given(JSON_VALUES)
    def collect_value(value):
        values.append([value, {"repeated": value}])

    collect_value()
    assert_unpack_restores(values)


@requires_node
def test_unpack_inverts_pack_json_for_the_explorers_previews():
    explorer = PAGES["explorer"]
    settings, outputs, _ = pages.render_page(explorer, {})
    contents = [content.to_json() for content in build_previews(explorer, settings, outputs).values()]
    assert len(pack_json(contents)) < len(json.dumps(contents, separators=(",", ":"))) / 2
    assert_unpack_restores([contents])


@given(JSON_VALUES)
def test_pack_json_writes_a_repeated_value_once(value):
    assert len(pack_json([{"key": value}] * 50)) < len(pack_json({"key": value})) + 50 * 25


@requires_node
def test_payloads_match_their_declared_types(tmp_path):
    payloads = []
    for page in PAGES.values():
        _, _, content = pages.render_page(page, {})  # Other tests share these simulations.
        payloads += [("PageContent", content.to_json(answers)) for answers in (False, True)]
        grid_files = [(grid, []) for grid in site_grids.build_grids(page, is_quick=False)]
        html = site_markup.render_page(page, grid_files, "version")
        payloads.append(("SitePage", json.loads(html.partition('id="page">')[2].partition("</script>")[0])))
    explorer = PAGES["explorer"]
    settings = [explorer.settings_type(n=1000, replications=8, grid=3, beta=beta) for beta in (0.5, 0.8)]
    decoder = f"{format_import('site/data-loader.js')}.decodeEntries"
    call = (
        site_data.build_data_script(explorer, settings).removesuffix(";\n").replace("prsgdLoaded", decoder, 1)
    )
    payloads.append(("SiteEntry[]", evaluate_javascript(f"await {call}")))

    def truncate_numeric_arrays(record):
        """Shorten the coordinate arrays, which would otherwise dominate the compiler's time."""
        return {
            key: value[:2] if key in ("x", "y", "z") and type(value) is list else value
            for key, value in record.items()
        }

    lines = [f"import type * as types from {json.dumps(str(FRONTEND_DIRECTORY / 'payload.js'))};"]
    for index, (type_name, payload) in enumerate(payloads):
        literal = json.dumps(json.loads(json.dumps(payload), object_hook=truncate_numeric_arrays))
        lines.append(f"export const payload{index}: types.{type_name} = {literal};")
    # A Record rejects both missing and extra keys.
    typed_dicts = {
        "StreamlitPayload": live.StreamlitPayload,
        'StreamlitPayload["status"]': live.PollingStatus,
    }
    for index, (type_name, typed_dict) in enumerate(typed_dicts.items()):
        literal = json.dumps(dict.fromkeys(typed_dict.__required_keys__ | typed_dict.__optional_keys__))
        lines.append(f"export const keys{index}: Record<keyof types.{type_name}, null> = {literal};")
    (tmp_path / "payloads.mts").write_text("\n".join(lines))
    command = ["node", TSC, "--strict", "--noEmit", "--module", "nodenext", "payloads.mts"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert process.returncode == 0, process.stdout[:4000]


@requires_node
@pytest.mark.parametrize(
    "entry_name", ["report.js", "site/main.js", "streamlit/navigation.js", "streamlit/page-content.js"]
)
def test_a_bundle_has_the_exports_of_its_module(entry_name):
    bundled, native = evaluate_javascript(
        f"[{bundle_script(entry_name)}, {format_import(entry_name)}].map(Object.keys)"
    )
    assert sorted(bundled) == native != []


@requires_node
def test_bundled_modules_have_separate_scopes_and_are_evaluated_once(tmp_path):
    (tmp_path / "nested").mkdir()
    modules = {
        "log.js": "/**\n * A shared array.\n */\nexport const log = [];",
        "nested/first.js": 'import { log } from "../log.js";\nconst name = "// first";\nlog.push(name);\n'
        "export function getName() {\n  return name;\n}",
        "main.js": 'import {\n  getName,\n} from "./nested/first.js";\nimport { log } from "./log.js";\n'
        'const name = "main";\nexport const names = [name, getName(), log];',
    }
    for name, source in modules.items():
        (tmp_path / name).write_text(source)
    exports = evaluate_javascript(bundle_modules(tmp_path, "main.js"))
    assert exports == {"names": ["main", "// first", ["// first"]]}


@pytest.mark.parametrize(
    "source",
    [
        "export default 1;",
        "export let count = 0;",
        'import * as other from "./other.js";',
        'import { value as alias } from "./other.js";',
        'import { value } from "package";',
        'const other = await import("./other.js");',
        "const text = `first\n  second`;",
        'import { value } from "./main.js";',
    ],
)
def test_the_bundler_rejects_unsupported_syntax_and_cycles(tmp_path, source):
    (tmp_path / "main.js").write_text(source)
    with pytest.raises(ValueError, match=r"main\.js"):
        bundle_modules(tmp_path, "main.js")
