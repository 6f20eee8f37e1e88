"""The source is laid out as docs/architecture.md says."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCE = ROOT / "src"


def folders_in_order():
    layout = (ROOT / "docs/architecture.md").read_text().partition("## Layout")[2].partition("\n## ")[0]
    first_cells = re.findall(r"^\| (.*?) \|", layout, re.MULTILINE)
    return re.findall(r"`src/(\w+)/`", " ".join(first_cells))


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
