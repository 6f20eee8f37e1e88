"""`gunnel devices`."""

import json
import subprocess

import pytest


def chosen(result):
    listing = json.loads(result.stdout)
    (device,) = (device for device in listing["devices"] if device["chosen"])
    assert device["index"] == listing["chosen"]
    return device


def test_finds_a_device_quietly_with_no_environment(gunnel):
    result = subprocess.run([gunnel.path, "devices", "--json"], env={}, capture_output=True, text=True, check=True)
    assert result.stderr == ""
    assert chosen(result)["backend"] != "gl"


def test_text_says_what_json_does(gunnel):
    result = gunnel("devices", "--json")
    device = chosen(result)
    facts = [device[key] for key in ("name", "spec", "backend", "driver")]
    facts += [json.loads(result.stdout)["reason"], *device["features"], *device["notes"], *device["limits"]]
    text = gunnel("devices").stdout
    assert [fact for fact in facts if fact not in text] == []


def test_every_listed_limit_can_be_lowered(gunnel):
    device = chosen(gunnel("devices", "--json"))
    limits = dict.fromkeys(device["limits"], 256)
    settings = {**limits, **dict.fromkeys(device["features"], 0)}
    lowered = chosen(gunnel("devices", "--json", "--limit", ",".join(f"{k}={v}" for k, v in settings.items())))
    assert lowered["features"] == []
    assert lowered["limits"] == {name: min(value, 256) for name, value in device["limits"].items()}


def test_devices_and_info_show_the_memory_budget(gunnel, scripted):
    assert chosen(gunnel("devices", "--json", "--limit", "memory=3MiB"))["memory_bytes"] == 3 << 20
    assert "memory    3 MiB" in gunnel("devices", "--limit", "memory=3MiB").stdout
    short, long = (
        json.loads(gunnel("info", scripted, "--json", "--limit", "memory=64MiB", "-c", context).stdout)
        for context in ("16", "1000000")
    )
    assert (short["gpu_budget_bytes"], short["fits"], long["fits"]) == (64 << 20, True, False)


def test_the_option_overrides_the_variable(gunnel):
    device = chosen(gunnel("devices", "--json"))
    absent = {"GUNNEL_DEVICE": "no such card"}
    message = gunnel.error("devices", env=absent)
    assert device["name"] in message
    assert "GUNNEL_DEVICE" in message
    assert chosen(gunnel("devices", "--json", "--device", device["spec"].upper(), env=absent)) == device


@pytest.mark.slow
def test_the_check_ends_with_its_verdict(gunnel):
    report = gunnel("devices", "--check").stdout
    assert "\nok " in report
    assert report.endswith("\nAll checks passed.\n")
