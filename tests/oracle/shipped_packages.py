"""What `make dist` and `make install` give a user. `make test-dist` builds the packages and runs this file."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from conftest import Program
from package_rig import (
    DEFAULT_MODEL,
    ENVIRONMENT,
    LAVAPIPE,
    QUESTION,
    ROOT,
    VERSION,
    licensed_files,
    output_of,
    package,
    read_notice,
)
from scripted_model import REPLY

BARE = {"PATH": "/usr/bin:/bin"}
ON_LAVAPIPE = BARE | {"VK_DRIVER_FILES": str(LAVAPIPE)}
ON_LAVAPIPE |= {name: os.environ[name] for name in ("GALLIVM_PERF", "LD_PRELOAD", "HOME") if name in os.environ}
NO_EGL = {"__EGL_VENDOR_LIBRARY_FILENAMES": "/absent"}
SYSTEM_LIBRARY = re.compile(r"lib(c|m|dl|rt|pthread|resolv|util|gcc_s)\.so|ld-linux")


def first_example(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive") / "any földer"
    with tarfile.open(package("-linux-*.tar.gz")) as packed:
        packed.extractall(folder, filter="data")
    (unpacked,) = folder.iterdir()
    return unpacked


def binaries_of(archive):
    return [archive / "bin/gunnel", archive / "lib/libgunnel.so", *archive.glob("lib/gunnel/*")]


@pytest.mark.parametrize("pattern", ["-linux-*.tar.gz", "-*.whl"])
def test_size(pattern):
    assert package(pattern).stat().st_size <= 25_000_000


def test_the_archive_answers_through_a_link(archive, scripted, tmp_path):
    (tmp_path / "gunnel").symlink_to(archive / "bin/gunnel")
    assert output_of("./gunnel", "run", scripted, "Hello", cwd=tmp_path, env=ON_LAVAPIPE) == REPLY + "\n"


def test_it_loads_and_names_nothing_of_the_environment(archive):
    for binary in binaries_of(archive):
        assert bytes(ENVIRONMENT) not in binary.read_bytes(), binary.name
    for binary in binaries_of(archive)[:2]:
        loaded = re.findall(r"(?m)(\S+) => (.*?)(?: \(0x.*)?$", output_of("ldd", binary, env=BARE))
        assert len(loaded) > 10
        for name, path in loaded:
            assert SYSTEM_LIBRARY.match(name) or Path(path).resolve().is_relative_to(archive), f"{name}: {path}"


def test_it_runs_on_the_oldest_glibc(archive, scripted):
    (libraries,) = ENVIRONMENT.glob("*-conda-linux-gnu/sysroot/lib64")
    loader = libraries / "ld-2.28.so"
    assert loader.exists(), "the environment is older than environment.yml"
    variables = {"LD_BIND_NOW": "1", "LD_LIBRARY_PATH": str(libraries)}
    (libgcc,) = ENVIRONMENT.glob("lib/libgcc_s.so.1")  # this system's needs a newer glibc
    variables["LD_PRELOAD"] = f"{libgcc}:libgunnel.so"
    variables["LD_LIBRARY_PATH"] += f":{archive}/lib"
    result = subprocess.run(
        [loader, archive / "bin/gunnel", "--version"], env=variables, capture_output=True, check=False
    )
    assert (result.stdout.decode(), result.stderr) == (f"gunnel {VERSION}\n", b"")


def test_with_no_driver_it_says_what_to_install(archive, scripted):
    nothing = {"VK_DRIVER_FILES": "/absent"} | NO_EGL
    assert "libvulkan1 mesa-vulkan-drivers" in Program(archive / "bin/gunnel").error("run", scripted, "Hi", env=nothing)


def test_each_bundled_library_has_its_licence(archive):
    documents = archive / "share/doc/gunnel"
    unlicensed = {path.name for path in archive.glob("lib/gunnel/*")} - licensed_files(documents)
    assert unlicensed == {"libpsl-gunnel.so.5"}  # our own
    assert {"wgpu", "naga", "rust"} <= set(re.findall(r"(?m)^\S+", read_notice(documents)))
    assert "markdown-it" in (documents / "licences/chat-page.txt").read_text()


def test_a_program_for_the_first_release_builds_against_it(archive, scripted, tmp_path):
    assert "find_package(gunnel 0.1 REQUIRED)" in (ROOT / "examples/CMakeLists.txt").read_text()
    output_of(
        "cmake",
        "-S",
        ROOT / "examples",
        "-B",
        tmp_path,
        f"-DCMAKE_PREFIX_PATH={archive}",
        "-DCMAKE_C_COMPILER=/usr/bin/cc",
    )
    output_of("cmake", "--build", tmp_path, "--target", "generate")
    assert output_of(tmp_path / "generate", scripted, "Hello", env=ON_LAVAPIPE) == REPLY + "\n"
    search = {"PKG_CONFIG_PATH": str(archive / "lib/pkgconfig")}
    assert output_of("pkg-config", "--modversion", "gunnel", env=os.environ | search) == VERSION + "\n"


@pytest.fixture(scope="module")
def options(gunnel):
    """Each command's, by its help."""
    commands = re.findall(r"(?m)^  ([a-z]+)  ", gunnel("--help").stdout)
    assert {"run", "serve"} <= set(commands)
    return {name: set(re.findall(r"(?m)^ +(?:-\w, )?(--\S+)", gunnel(name, "--help").stdout)) for name in commands}


def test_the_manual_has_every_command_and_option(archive, options):
    page = (archive / "share/man/man1/gunnel.1").read_text().replace("\\-", "-")
    common = page.partition(".SH OPTIONS")[2]
    for command, names in options.items():
        section = re.search(rf"(?s)\.SS gunnel {command} .*?\n\.S[SH]", page)[0]
        assert set(re.findall(r"\\fB(?:-\w, )?(--[\w-]+)", section + common)) == names


def test_bash_completes_commands_and_options(archive, options):
    def offers(*words):
        script = f'. "$0"; COMP_WORDS=(gunnel "$@"); COMP_CWORD={len(words)}; _gunnel; echo "${{COMPREPLY[@]}}"'
        return set(
            output_of("bash", "-c", script, archive / "share/bash-completion/completions/gunnel", *words).split()
        )

    assert offers("") >= set(options)
    assert offers("ser") == {"serve"}
    assert offers("run", "") == set()  # so files
    for command, names in options.items():
        assert offers(command, "--") == names


def test_fish_and_zsh_complete_options(archive, options, tmp_path):
    if not (shutil.which("fish") and shutil.which("zsh")):
        pytest.skip("fish or zsh is absent")
    script = "source $argv[1]; complete --do-complete 'gunnel serve --'"
    offered = output_of("fish", "-c", script, archive / "share/fish/vendor_completions.d/gunnel.fish")
    assert set(re.findall(r"(?m)^\S+", offered)) == options["serve"]
    script = """zmodload zsh/zpty; zpty shell zsh -f -i
        zpty -w shell "fpath=(${(q)1} \\$fpath); autoload compinit; compinit -u -D; gunnel() { echo got:\\$*:; }"
        zpty -w shell $'gunnel ser\\t--por\\t'; zpty -r shell seen '*got:[a-z]*:*'; echo $seen; zpty -d shell"""
    assert "got:serve --port:" in output_of(
        "zsh", "-fc", script, "zsh", archive / "share/zsh/site-functions", timeout=60
    )


def test_the_wheel_is_manylinux_by_auditwheels_reading():
    wheel = package("-*.whl")
    assert "manylinux_2_28" in wheel.name
    verdict = " ".join(output_of(sys.executable, "-m", "auditwheel", "show", wheel).split())
    assert int(re.search(r'consistent with the following platform tag: "manylinux_2_(\d+)', verdict)[1]) <= 28


def test_the_wheel_has_the_package_and_the_command(scripted, tmp_path):
    options = ["--no-deps", "--no-index", "--no-compile", "--target", tmp_path]
    output_of(sys.executable, "-m", "pip", "install", *options, package("-*.whl"))
    variables = ON_LAVAPIPE | {"PYTHONPATH": str(tmp_path)}
    assert output_of(tmp_path / "bin/gunnel", "run", scripted, "Hello", env=variables) == REPLY + "\n"
    program = re.sub(r'"hf:.*?"', lambda _: json.dumps(str(scripted)), first_example("docs/python.md", "python"))
    output = output_of(sys.executable, "-c", program + "print(gunnel.__file__)", env=variables)
    assert output == f"{REPLY}{tmp_path}/gunnel/__init__.py\n"
    assert {"gunnel/py.typed", "gunnel/native/share/doc/gunnel/THIRD-PARTY.txt"} <= set(
        zipfile.ZipFile(package("-*.whl")).namelist()
    )


def test_the_npm_package_is_whole():
    with tarfile.open(package(".tgz")) as packed:
        names = {name.removeprefix("package/") for name in packed.getnames()}
    assert {
        "README.md",
        "dist/index.js",
        "dist/node.js",
        "dist/index.d.ts",
        "dist/gunnel.wasm",
        "dist/LICENSES.txt",
    } <= names


@pytest.mark.parametrize("folder", [".", "web"])
@pytest.mark.parametrize(
    ("option", "cause"), [("--no-ignore-scripts", "Makefile"), ("--ignore-scripts", "run-make-web-first")]
)
def test_packing_fails_without_a_whole_build(tmp_path, folder, option, cause):
    shutil.copytree(ROOT / "web/.run-make-web-first", tmp_path / "web/.run-make-web-first", symlinks=True)
    for name in ("package.json", "web/package.json"):
        shutil.copy(ROOT / name, tmp_path / name)
    (tmp_path / "web/dist").mkdir()
    (tmp_path / "web/dist/index.js").touch()
    result = subprocess.run(["npm", "pack", option], cwd=tmp_path / folder, capture_output=True, text=True, check=False)
    assert (result.returncode != 0, cause in result.stderr) == (True, True), result.stderr
    assert not list(tmp_path.rglob("*.tgz"))


def test_the_manifest_for_git_is_the_packages_own():
    root = json.loads((ROOT / "package.json").read_text().replace("web/", ""))
    own = json.loads((ROOT / "web/package.json").read_text())
    for key in (root.keys() | own.keys()) - {"//", "scripts", "devDependencies", "prettier"}:
        assert root.get(key) == own.get(key), key
    assert own["version"] == VERSION


# ---- A user's first minutes: no clone, no environment, no cache, and the real default model. These need root. ----


@pytest.fixture
def fresh(tmp_path):
    """Runs a command where the clone and its environment are empty folders."""
    (tmp_path / "home").mkdir()
    network = {name: value for name, value in os.environ.items() if re.search("(?i)^HF_HUB_|_proxy$", name)}
    hide = "".join(f"mount -t tmpfs none {shlex.quote(str(folder))}; " for folder in (ENVIRONMENT, ROOT))

    def run(*command, **variables):
        variables |= BARE | network | {"HOME": str(tmp_path / "home")}
        return output_of(
            "unshare", "--mount", "sh", "-ec", hide + 'exec "$@"', "sh", *command, cwd=tmp_path, env=variables
        )

    return run


@pytest.fixture(scope="module")
def runtimes(tmp_path_factory):
    """The folder of the oldest Python and Node that the packages allow. The tests' own are hidden with the clone."""
    prefix = tmp_path_factory.mktemp("runtimes") / "environment"
    options = ["--quiet", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix", prefix]
    output_of(os.environ["GUNNEL_CONDA"], "create", *options, "python=3.10", "nodejs=20")
    yield prefix / "bin"
    shutil.rmtree(prefix)


def users_variables(runtimes):
    """Those of a shell in which make has set nothing, so that an install from git must bring its own tools."""
    ours = ("GUNNEL", "MAKE", "MFLAGS", "PKG_CONFIG", "CARGO_TARGET_DIR", "VK_", "LD_PRELOAD")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    return variables | {"PATH": f"{runtimes}:{BARE['PATH']}:{Path(os.environ['GUNNEL_CONDA']).parent}"}


ASK = ("run", DEFAULT_MODEL, QUESTION, "--temp", 0, "-n", 10)
NO_SYSTEM_DRIVER = {"VK_LOADER_DRIVERS_DISABLE": "*_icd*.json"} | NO_EGL


@pytest.mark.slow
def test_first_answer_from_the_archive(archive, fresh):
    assert "Paris" in fresh(archive / "bin/gunnel", *ASK)


@pytest.mark.slow
def test_first_answer_in_a_minimal_debian(archive, fresh, tmp_path):
    root = tmp_path / "debian"
    output_of(ROOT / "web/apt-install", "debootstrap")
    wanted = ["--format", "$(RELEASE) $(REPO_URI)", "Label: Debian", "Identifier: Packages"]
    release, mirror = output_of("apt-get", "indextargets", *wanted).split()[:2]
    packages = "--include=mesa-vulkan-drivers,libvulkan1,ca-certificates"
    output_of("debootstrap", "--variant=minbase", packages, release, root, mirror)
    # The network is this machine's, with its names and any certificates of its own.
    for name in ("etc/hosts", "etc/ssl/certs/ca-certificates.crt"):
        shutil.copy(f"/{name}", root / name)
    shutil.copytree(archive, root / "opt/gunnel", symlinks=True)
    enter = 'mount -t proc none "$0/proc"; exec /usr/sbin/chroot "$0" env HOME=/root "$@"'
    assert "Paris" in fresh("sh", "-ec", enter, root, "/opt/gunnel/bin/gunnel", *ASK)
    shutil.rmtree(root)


@pytest.mark.slow
def test_first_answer_from_an_installed_copy_with_no_driver(fresh, tmp_path):
    for _ in ("first", "again"):
        output_of("make", "install", f"PREFIX={tmp_path}/my prefix", cwd=ROOT)
    assert "Paris" in fresh(tmp_path / "my prefix/bin/gunnel", *ASK, **NO_SYSTEM_DRIVER)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_first_answer_from_python(fresh, runtimes, tmp_path, source):
    output_of(runtimes / "python", "-m", "venv", tmp_path / "venv")
    wanted = package("-*.whl") if source == "wheel" else f"git+file://{ROOT}"
    output_of(tmp_path / "venv/bin/pip", "install", wanted, env=users_variables(runtimes))
    variables = NO_SYSTEM_DRIVER if source == "git" else {}
    program = first_example("docs/python.md", "python").replace(
        "stream=True", "stream=True, max_tokens=10, temperature=0"
    )
    program = re.sub(r'"content": ".*?"', f'"content": "{QUESTION}"', program)
    assert "Paris" in fresh(tmp_path / "venv/bin/python", "-c", program, **variables)
    assert "Paris" in fresh(tmp_path / "venv/bin/gunnel", *ASK, **variables)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["tarball", "git"])
def test_first_answer_from_node(fresh, runtimes, tmp_path, source):
    (tmp_path / "package.json").write_text("{}")
    wanted = package(".tgz") if source == "tarball" else f"git+file://{ROOT}"
    output_of(runtimes / "npm", "install", wanted, "webgpu", cwd=tmp_path, env=users_variables(runtimes))
    program = first_example("web/README.md", "js").replace(
        "stream: true", "stream: true, max_tokens: 10, temperature: 0"
    )
    (tmp_path / "main.mjs").write_text(program)
    # Dawn refuses Debian 12's lavapipe.
    output_of("make", "install", f"PREFIX={tmp_path}/mesa", cwd=ROOT)
    (driver,) = tmp_path.glob("mesa/**/lavapipe.json")
    variables = {"VK_DRIVER_FILES": str(driver), "NODE_EXTRA_CA_CERTS": "/etc/ssl/certs/ca-certificates.crt"}
    assert "Paris" in fresh(runtimes / "node", "main.mjs", **variables)
