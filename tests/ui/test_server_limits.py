"""The PRSGD_* environment variables."""

import pytest

from prsgd_core import SettingsError
from prsgd_ui.server.limits import ServerLimits, get_limits


def test_every_limit_is_read_from_its_variable(monkeypatch):
    expected = {name: 3 + index for index, name in enumerate(ServerLimits.model_fields)} | {"warm": False}
    for name, value in expected.items():
        monkeypatch.setenv(f"PRSGD_{name.upper()}", str(value).lower())
    monkeypatch.setenv("PRSGD_OTHER", "is ignored")
    assert dict(get_limits.__wrapped__()) == expected


@pytest.mark.parametrize(
    ("name", "value"), [("WORKERS", "0"), ("QUEUE", ""), ("WARM", "junk"), ("BUDGET_SECONDS", "inf")]
)
def test_an_invalid_limit_is_reported_by_its_variable(monkeypatch, name, value):
    monkeypatch.setenv(f"PRSGD_{name}", value)
    with pytest.raises(SettingsError, match=rf"^PRSGD_{name} = '{value}'"):
        get_limits.__wrapped__()
