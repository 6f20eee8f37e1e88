"""`gunnel tune`, and the store that it leaves for other programs."""

import json
import os
from pathlib import Path

import pytest

KNOB = "matvec-cpu-threads"


class Tuner:
    """Runs gunnel with a cache folder of its own, and its store switched on."""

    def __init__(self, gunnel, folder):
        self.gunnel, self.folder = gunnel, folder
        # Mesa's compiled shaders stay where they are.
        shaders = os.environ.get("MESA_SHADER_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        self.env = {"XDG_CACHE_HOME": str(folder), "MESA_SHADER_CACHE_DIR": str(shaders), "GUNNEL_TUNING": ""}

    def __call__(self, *arguments, env=None, **options):
        return self.gunnel(*arguments, env=self.env | (env or {}), **options)

    def show(self, *arguments, **options):
        """The knobs that are not at their defaults, and the warnings about them."""
        result = self("tune", "--show", *arguments, **options)
        rows = [line.split() for line in result.stdout.splitlines()[1:]]
        warnings = [line for line in result.stderr.splitlines() if "is ignored" in line]
        return {name: int(value) for name, value, default, *_ in rows if value != default}, warnings

    def files(self):
        return [path for path in self.folder.rglob("*") if path.is_file() and "gunnel" in path.parts[-3:]]


@pytest.fixture(scope="module")
def tuned(gunnel, scripted, tmp_path_factory):
    """The output of a real search, and the name and contents of the file that it wrote."""
    tuner = Tuner(gunnel, tmp_path_factory.mktemp("cache") / "not yet made é")
    result = tuner("tune", scripted, "--knob", KNOB, "--device", "cpu")
    (path,) = tuner.files()
    assert str(path) in result.stderr
    return result.stdout, path.relative_to(tuner.folder), json.loads(path.read_text())


@pytest.fixture
def tuner(gunnel, tuned, tmp_path):
    tuner = Tuner(gunnel, tmp_path)
    tuner.env["GUNNEL_DEVICE"] = "cpu"
    tuner.path = tmp_path / tuned[1]
    tuner.path.parent.mkdir(parents=True)
    # Spelled out, as later releases must still read this.
    tuner.store = {name: tuned[2][name] for name in ("adapter", "backend", "driver")}
    tuner.store |= {"format": 1, "knobs": {KNOB: 128, "few-tokens": 4}}
    tuner.path.write_text(json.dumps(tuner.store))
    return tuner


def test_stores_the_last_candidate_that_won(tuned):
    output, _, store = tuned
    rows = [line.split() for line in output.splitlines()[1:]]
    assert [row[:2] for row in rows] == [[KNOB, "8"], [KNOB, "128"]]
    assert all(float(row[2].rstrip("x,")) > 0 for row in rows)
    assert store["knobs"] == {row[0]: int(row[1]) for row in rows if row[-1] == "kept"}
    assert store["format"] == 1


def test_the_store_shapes_the_kernels_and_not_the_reply(tuner, scripted, tmp_path):
    def run(name, *options):
        reply = tuner("run", scripted, "-p", "Hi", "-n", 4, "--temp", 0, "--dump-wgsl", tmp_path / name, *options)
        return reply.stdout, {"size(128)" in path.read_text() for path in (tmp_path / name).glob("matvec*")}

    stored, untuned = run("stored"), run("off", "--tuning", "off")
    assert (stored[1], untuned[1]) == ({True}, {False})
    assert stored[0] == untuned[0] != ""


def test_the_variable_and_then_the_option_go_over_the_store(tuner):
    assert tuner.show() == (tuner.store["knobs"], [])
    assert tuner.show(env={"GUNNEL_TUNING": "OFF"}) == ({}, [])
    changed = tuner.show("--tuning", "few-rows=2,few-tokens=16", env={"GUNNEL_TUNING": "few-tokens=8,float-depth=1"})
    assert changed == ({KNOB: 128, "few-rows": 2, "float-depth": 1}, [])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda store: "", "damaged"),
        (lambda store: json.dumps(store)[:-9], "damaged"),
        (lambda store: "[" * 60000, "damaged"),
        (lambda store: json.dumps(store) + " " * 70000, "64 KiB"),
        (lambda store: json.dumps(store | {"knobs": [1]}), "damaged"),
        (lambda store: json.dumps(store | {"format": 2}), "later gunnel"),
        (lambda store: json.dumps(store | {"driver": "0.1"}), "another driver"),
    ],
)
def test_a_damaged_or_outdated_store_is_ignored_with_a_notice(tuner, change, cause):
    tuner.path.write_text(change(tuner.store))
    knobs, (warning,) = tuner.show()
    assert knobs == {}
    assert cause in warning
    assert str(tuner.path) in warning


def test_a_store_that_was_saved_on_windows_is_read(tuner):
    tuner.path.write_text(json.dumps(tuner.store, indent=2), encoding="utf-8-sig", newline="\r\n")
    assert tuner.show() == (tuner.store["knobs"], [])


def test_only_the_unusable_knobs_of_a_store_are_ignored(tuner):
    tuner.store["knobs"] |= {"of-a-later-release": 1, "few-rows": 3, "few-along": "4"}
    tuner.path.write_text(json.dumps(tuner.store))
    knobs, warnings = tuner.show("--limit", "maxComputeInvocationsPerWorkgroup=64")
    assert knobs == {"few-tokens": 4}
    assert len(warnings) == 4
    assert "64 threads" in warnings[0]


def test_a_device_with_other_features_has_a_store_of_its_own(tuner):
    assert tuner.show("--limit", "packed_4x8_integer_dot_product=0") == ({}, [])


def test_tuning_one_knob_keeps_the_others_and_a_dry_run_keeps_all(tuner, scripted):
    tuner("tune", scripted, "--knob", "few-tokens", "--dry-run")
    assert json.loads(tuner.path.read_text()) == tuner.store
    tuner("tune", scripted, "--knob", "few-tokens")  # which no kernel of a CPU adapter reads
    assert tuner.show() == ({KNOB: 128}, [])
    assert tuner.files() == [tuner.path]
    for _ in range(2):
        tuner("tune", "--reset")
        assert tuner.files() == []


def test_a_store_that_cannot_be_written_is_an_error_and_leaves_no_draft(tuner, scripted):
    tuner.path.unlink()
    tuner.path.mkdir()
    result = tuner("tune", scripted, "--knob", "few-tokens", status=1)
    assert f"cannot write {tuner.path}" in result.stderr
    assert list(tuner.path.parent.iterdir()) == [tuner.path]


def test_wrong_settings_name_the_remedy(gunnel):
    assert "one of 16, 8, 4" in gunnel.error("tune", "--show", "--tuning", "few-tokens=5")
    assert "GUNNEL_TUNING: cannot read" in gunnel.error("tune", "--show", env={"GUNNEL_TUNING": "fast"})
    assert "--show" in gunnel.error("tune", "--knob", "speed", status=2)
    assert "stand alone" in gunnel.error("tune", "--show", "--reset", status=2)
