"""Free memory, as each kind of Linux container limits it."""

from types import SimpleNamespace

import psutil
import pytest

from strategic_usage.core import limits

MACHINE, USED, UNLIMITED = 9000, 100, 2**63 - 4096


@pytest.mark.parametrize(
    ("groups", "settings", "free"),
    [
        (None, {}, MACHINE),
        ("0::/", {"memory.max": "max"}, MACHINE),
        ("0::/", {"memory.max": 500}, 400),
        ("0::/", {"memory.max": 50}, 0),
        ("0::/a/b", {"a/b/memory.max": 300, "a/memory.max": 500}, 200),
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": 500, "c/memory.max": 200}, 400),
        ("5:cpu:/c\n4:memory:/a\n0::/", {"memory/a/memory.limit_in_bytes": 700}, 600),
        ("4:memory:/docker/hidden", {"memory/memory.limit_in_bytes": 700}, 600),
        ("4:memory:/", {"memory/memory.limit_in_bytes": UNLIMITED}, MACHINE),
    ],
)
def test_free_memory(tmp_path, monkeypatch, groups, settings, free):
    for name, value in (settings | ({"own": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    monkeypatch.setattr(limits, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(limits, "_ALL_GROUPS", tmp_path)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=MACHINE))
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: SimpleNamespace(rss=USED))
    assert limits.free_memory() == free
