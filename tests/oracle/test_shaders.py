"""The shaders that gunnel writes, under every profile: Dawn accepts them, and the kernel checks reach them."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DAWN = ROOT / "tests/dawn"


@pytest.fixture(scope="module")
def shaders(gunnel):
    listing = subprocess.run([gunnel.path.parent / "tests/list_shaders"], capture_output=True, check=False)
    assert listing.returncode == 0, listing.stderr.decode() + listing.stdout[-1000:].decode()
    return [json.loads(line) for line in listing.stdout.splitlines()]


@pytest.fixture(scope="module")
def node():
    """Runs a script of tests/dawn on lavapipe."""
    if not (DAWN / "node_modules/webgpu").is_dir():
        pytest.skip("Dawn is not installed; `make test-portability` installs it")
    environment = dict(os.environ)
    prefix = Path(shutil.which("cmake") or "/").parent.parent
    for manifest in prefix.glob("share/vulkan/icd.d/lvp_icd*.json"):
        environment |= {"VK_DRIVER_FILES": str(manifest), "LD_LIBRARY_PATH": str(prefix / "lib")}

    def run(script, *arguments, lines=""):
        command = ["node", DAWN / script, *arguments]
        return subprocess.run(
            command, input=lines, capture_output=True, text=True, env=environment, timeout=1800, check=False
        )

    return run


@pytest.fixture(scope="module")
def dawn(node):
    """Compiles shaders, and returns the result of compile.mjs."""
    return lambda shaders, *flags: node("compile.mjs", *flags, lines="".join(json.dumps(s) + "\n" for s in shaders))


def under_tightest_limits(shaders):
    """Each source once, with the lowest limits of any profile that gets it."""
    distinct = {}
    for shader in shaders:
        if "wgpu_cooperative_matrix" in shader["source"]:
            continue
        kept = distinct.setdefault(shader["source"], dict(shader))
        kept["limits"] = {name: min(value, shader["limits"][name]) for name, value in kept["limits"].items()}
        kept["subgroups"] &= shader["subgroups"]
        kept["matrices"] = "subgroup_matrix" in shader["source"]
    return list(distinct.values())


@pytest.mark.parametrize(("stride", "flags"), [(5, ["--validate"]), pytest.param(1, [], marks=pytest.mark.slow)])
def test_dawn_compiles_the_shaders(shaders, dawn, stride, flags):
    """All that the checks write under WebGPU's default limits, and one in `stride` of the others."""
    default = {shader["source"] for shader in shaders if (shader["profile"], shader["origin"]) == ("default", "checks")}
    distinct = [s for i, s in enumerate(under_tightest_limits(shaders)) if i % stride == 0 or s["source"] in default]
    assert any(shader["source"].startswith("enable subgroups;") for shader in distinct)
    result = dawn(distinct, *flags)
    assert result.stdout == f"{len(distinct)} compiled, 0 refused\n", result.stdout[:5000] + result.stderr[-1000:]


def test_dawn_refuses_what_browsers_do(shaders, dawn):
    base = next(shader for shader in shaders if shader["profile"] == "default")
    main = "@compute @workgroup_size(%d) fn main(@builtin(local_invocation_index) i: u32) { %s }"
    faults = {
        "workgroup storage": "var<workgroup> a: array<u32, 4100>;" + main % (1, "a[i] = 1;"),
        "uniform control flow": main % (8, "if (i == 0) { workgroupBarrier(); }"),
        "exceeds the maximum": main % (512, ""),
    }
    result = dawn([{**base, "source": source} for source in faults.values()], "--validate")
    assert result.stdout.endswith("0 compiled, 3 refused\n"), result.stdout + result.stderr
    assert all(complaint in result.stdout for complaint in faults)


def test_tensor_core_kernels_agree_with_c(gunnel, node):
    result = node("check.mjs", gunnel.path.parent / "tests/check_tensor_cores")
    assert result.returncode == 0, result.stderr[-5000:]
    assert "ok matmul Q4_0" in result.stderr


def translate(gunnel, sources):
    program = gunnel.path.parent / "tests/driver/translate"
    if not program.exists():
        pytest.skip("gunnel was built without Rust")
    return subprocess.run([program], input="\0".join(sources), capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("each", [2, pytest.param(None, marks=pytest.mark.slow)])
def test_naga_translates_the_shaders_for_metal_and_direct3d(gunnel, shaders, each):
    """`each` of every kernel, weight format and variant. wgpu neither needs nor takes `enable subgroups`."""
    kinds = {}
    for shader in shaders:
        if "chromium_experimental" not in shader["source"] and "coop_mat16" not in shader["source"]:
            kind = re.match(r"[a-z_]*(I?Q\d\w*?_|B?F\d\d)?", shader["name"])[0], variant(shader)
            kinds.setdefault(kind, {})[shader["source"].replace("enable subgroups;", "")] = None
    sources = [source for kind in kinds.values() for source in list(kind)[:each]]
    assert any("dot4I8Packed" in source for source in sources)
    assert translate(gunnel, sources) == f"{len(sources)} translated, 0 refused\n"


def test_naga_refuses_what_metal_does(gunnel):
    main = "var<private> x: %s; @compute @workgroup_size(1) fn main() { let a = x; x = %s; }"
    twice = "u32(dot4I8Packed(a, 1u) + dot4I8Packed(a, 2u))"
    output = translate(gunnel, [main % ("u32", "a"), "enable wgpu_f64;" + main % ("f64", "a"), main % ("u32", twice)])
    assert re.fullmatch(r"1: MSL: .*f64.*\n2: MSL: .* is declared twice\n1 translated, 2 refused\n", output)


def test_no_write_to_a_lane_chosen_at_run_time(shaders):
    """Direct3D's older compiler rejects it. Shaders index only buffers and workgroup arrays when they write."""
    for source in {shader["source"] for shader in shaders}:
        depths = {name: nesting.count("<") for name, nesting in re.findall(r"(\w+): ((?:array<)+)", source)}
        for name, indices in re.findall(r"^\s*([\w.]+)(\[.*?\]) [-+*|&]?= ", source, re.MULTILINE):
            lanes = indices[1:-1].split("][")[depths.get(name, 0) :]
            assert all(lane.isdigit() for lane in lanes), name + indices


def test_checks_reach_every_line_of_every_template(shaders):
    sources = {shader["source"] for shader in shaders if shader["origin"].startswith("checks")}
    lines = {line.strip() for source in sources for line in source.splitlines()}
    # One of those that differ only in their numbers is enough for a quick first look.
    written, kinds = "\n".join(lines), "\n".join({re.sub(r"\d+", "", line): line for line in lines}.values())
    missed = []
    tested_elsewhere = ("tensor", "kernel/strided", "ops/strided/gather", "profile", "gpu/native")
    others = {path for folder in tested_elsewhere for path in ROOT.glob(f"src/{folder}/*")}
    for path in sorted(set(ROOT.glob("src/**/*.wgsl")) - others):
        for number, commented in enumerate(path.read_text().splitlines(), 1):
            line = commented.partition("//")[0].strip()
            pattern = ".*".join(map(re.escape, re.split(r"\$[a-z_]{5,}\(.*|\$\{.*?\}|\$\w+", line)))
            if not line or line.startswith("#") or line in lines:
                continue
            if not any(re.search(f"^{pattern}$", text, re.MULTILINE) for text in (kinds, written)):
                missed.append(f"{path.relative_to(ROOT)}:{number}: {line}")
    assert not missed, "\n".join(missed)


def variant(shader):
    """What sets a product or attention kernel apart: its tile, and whether it takes or makes 8-bit blocks."""
    source, kernel = shader["source"], re.match(r"attention_[a-z]+|[a-z]*", shader["name"])[0]
    if "alias Left" in source:
        return kernel, re.search(r"workgroup_size\((\d+)", source)[1], source.count("= Sums()")
    if kernel == "matmul":
        threads = re.search(r"workgroup_size\((\d+)", source)[1]
        return kernel, threads, source.count("var<private> sum"), "dot4I8Packed" in source
    if kernel == "matvec" or kernel.startswith("attention"):
        return kernel, "dot4I8Packed" in source, "+quantize" in shader["name"], "subgroupShuffle" in source
    return None


def test_checks_reach_every_variant_that_models_use(shaders):
    checked = {variant(shader) for shader in shaders if shader["origin"] == "checks"}
    used = [shader for shader in shaders if not shader["origin"].startswith("checks")]
    missed = {variant(shader): shader["name"] for shader in used if variant(shader) not in checked}
    assert not missed


def test_checks_reach_every_candidate_of_every_knob(shaders, gunnel):
    """These knobs only move the size at which a shape is chosen, serve CPU adapters alone, or choose a whole set."""
    exempt = {"matvec-fill", "matvec-norm-rows", "enough-groups", "matvec-cpu-threads", "input-bits"}
    knobs = [line.split() for line in gunnel("tune", "--show").stdout.splitlines()[1:]]
    wanted = {f"checks with {name}={value}" for name, _, _, *values in knobs if name not in exempt for value in values}
    assert len(wanted) > 20
    assert not wanted - {shader["origin"] for shader in shaders}
