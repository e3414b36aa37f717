"""A program that was written against the release keeps working. The surface may only grow."""

from pkgutil import resolve_name

import pytest

import dialsweep
from tests.released import surface
from tests.released.comparing import assert_contains


@pytest.fixture
def before(released):
    return released("surface")


def test_every_name_can_still_be_imported(before):
    assert set(dialsweep.__all__) >= set(before["all"])
    for path in before["import_paths"] + [f"dialsweep:{name}" for name in before["all"]]:
        assert resolve_name(path) is not None


def test_every_command_keeps_its_flags(before):
    now = surface.commands()
    for command, flags in before["commands"].items():
        assert set(now[command]) >= set(flags), command


def test_every_config_key_keeps_its_default(before):
    assert_contains(surface.config_defaults(), before["config"], path="config")


def test_every_call_still_fits_its_function(before):
    now = surface.signatures(dialsweep.load("exports/acts"))
    for function, old in before["signatures"].items():
        new = {each["name"]: each for each in now[function]}
        by_position = [each for each in old if each["by_position"]]
        assert_contains(now[function][: len(by_position)], by_position, path=function)
        for each in old:
            kept = new.pop(each["name"])
            assert "default" not in each or kept["default"] == each["default"], function
        assert all("default" in added for added in new.values()), function


def test_every_error_keeps_its_bases_and_its_exit_status(before):
    assert_contains(surface.errors(), before["errors"])


@pytest.mark.slow
def test_check_keeps_its_fields(before):
    assert surface.json_fields(dialsweep.check("finished.yaml")) >= set(before["check"])
