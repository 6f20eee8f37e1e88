"""The source is laid out as docs/architecture.md says."""

import functools
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCE = ROOT / "src"
OPEN_TO_HOSTS = ("base/", "platform/", "hub/", "protocols/", "formats/file_names.h")


def first_column(heading):
    section = (ROOT / "docs/architecture.md").read_text().partition(f"## {heading}\n")[2].partition("\n## ")[0]
    return " ".join(re.findall(r"^\| (.*?) \|", section, re.MULTILINE))


def folders_in_order():
    return re.findall(r"`src/(\w+)/`", first_column("Layout"))


def sources():
    return sorted(path for suffix in ("c", "h", "wgsl") for path in SOURCE.rglob(f"*.{suffix}"))


def paths_used(path):
    """Includes in C and WGSL, and the templates that C names."""
    return re.findall(r'(?:#include +|")(\w+/[\w/$%]+\.(?:h|wgsl))', path.read_text())


def test_the_table_lists_each_folder_once():
    assert sorted(folders_in_order()) == sorted({path.relative_to(SOURCE).parts[0] for path in sources()})


def test_no_folder_uses_one_below_it():
    order = folders_in_order()
    uses = [(path.relative_to(SOURCE), used) for path in sources() for used in paths_used(path)]
    assert {(path.suffix, Path(used).suffix) for path, used in uses} >= {(".c", ".wgsl"), (".wgsl", ".wgsl")}
    ours = [(path, used) for path, used in uses if (SOURCE / used).parent.is_dir() or (ROOT / "apps" / used).exists()]
    for path, used in ours:
        assert used.partition("/")[0] in order[: order.index(path.parts[0]) + 1], f"{path} uses {used}"


def test_the_tensor_api_has_no_kernels_of_its_own():
    assert [path.name for path in (SOURCE / "tensor").rglob("*.wgsl")] == ["custom_work.wgsl"]


def test_only_public_functions_have_the_public_prefix():
    def declared(folder):
        headers = "".join(path.read_text() for path in folder.rglob("*.h"))
        return set(re.findall(r"^\w[\w *]*\b(gnl_\w+)\(", headers, re.MULTILINE))

    assert "gnl_graph_run" in declared(ROOT / "include")
    assert not declared(SOURCE) - declared(ROOT / "include")


@functools.cache
def headers_reached(path):
    """Through other headers too, as one that forwards another opens it just as wide."""
    reached = set()
    for name in re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE):
        places = (folder / name for folder in (path.parent, ROOT / "include", SOURCE, ROOT / "apps"))
        header = next(place for place in places if place.exists()).resolve()
        reached |= {header, *headers_reached(header)}
    return reached


def test_hosts_use_the_public_api_but_for_the_files_listed():
    def is_inner(header):
        return header.is_relative_to(SOURCE) and not header.relative_to(SOURCE).as_posix().startswith(OPEN_TO_HOSTS)

    hosts = [path for folder in ("apps", "web/core") for path in (ROOT / folder).rglob("*.c")]
    reaching = {path.relative_to(ROOT).as_posix() for path in hosts if any(map(is_inner, headers_reached(path)))}
    assert reaching == set(re.findall(r"`([\w/]+\.c)`", first_column("Hosts")))
