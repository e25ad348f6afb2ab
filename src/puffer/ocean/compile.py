"""How the C is compiled. setup.py runs this file on its own, so it imports no other of ours."""

import hashlib
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

_AVX2 = ["-mavx2", "-mfma", "-mbmi", "-mbmi2"]
_AVX512 = [*_AVX2, "-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl"]
# csrc/batch/isa.h tests for the same features at run time.
ISA_FLAGS: dict[str, list[str]] = {"baseline": []}
if platform.machine().lower() in ("x86_64", "amd64"):
    ISA_FLAGS |= {"avx2": _AVX2, "avx512": [*_AVX512, "-mprefer-vector-width=512"]}

_COMMON = ["-std=gnu11", "-O3", "-fPIC", "-Wall", "-fno-math-errno", "-fno-trapping-math"]
# Without fused multiply-adds an env gives the same bytes on every instruction set.
ENV_FLAGS = [*_COMMON, "-ffp-contract=off", "-fvisibility=hidden", "-Wdouble-promotion"]
# Older compilers only warn of these, and then the env fails to load or runs on garbage.
_MISTAKES = ["implicit-function-declaration", "incompatible-pointer-types", "int-conversion"]
ENV_FLAGS += [f"-Werror={mistake}" for mistake in (*_MISTAKES, "return-type")]
# These passes turn an env's selects into branches, which GCC then fails to vectorise.
_GCC_ENV_FLAGS = ["-fno-thread-jumps", "-fno-tree-pre"]
# Envs join conditions with & and | on purpose: && and || are branches.
_CLANG_ENV_FLAGS = ["-Wno-bitwise-instead-of-logical", "-Wno-bitwise-conditional-parentheses"]
_GCC_REPORT = ["-fopt-info-vec-optimized-missed"]
_CLANG_REPORT = ["-Rpass=loop-vectorize", "-Rpass-missed=loop-vectorize"]
KERNEL_FLAGS = [*_COMMON, "-ffp-contract=fast", "-Wextra"]


class BuildError(ValueError):
    """The C could not be compiled; the message says why."""


def _words_in(variable: str) -> list[str]:
    try:
        return shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise BuildError(f"cannot read ${variable}: {error}") from None


def compiler() -> list[str]:
    """The command that runs the C compiler: $CC, or the first usual one on the PATH."""
    chosen = _words_in("CC")
    for command in [chosen] if chosen else [["cc"], ["gcc"], ["clang"]]:
        if shutil.which(command[0]):
            return command
    missing = f"the C compiler in $CC ({chosen[0]}) was not found" if chosen else "no C compiler"
    raise BuildError(
        f"{missing}. Install one: `sudo apt install build-essential` (Debian, Ubuntu), "
        "`sudo dnf install gcc` (Fedora) or `xcode-select --install` (macOS)"
    )


def compiler_version() -> bytes:
    return subprocess.run([*compiler(), "--version"], capture_output=True, check=False).stdout


def is_clang() -> bool:
    return b"clang" in compiler_version()


def user_flags() -> list[str]:
    """$CFLAGS, which go last so that they override ours."""
    return _words_in("CFLAGS")


def is_stale(target: Path, inputs: Iterable[Path]) -> bool:
    if not target.exists():
        return True
    built = target.stat().st_mtime
    return any(path.stat().st_mtime > built for path in inputs)


def own_sources(header: Path) -> list[Path]:
    """A header and those that it includes by a relative path, however deeply."""
    found = [header.resolve()]
    for path in found:
        for name in re.findall(rb'^\s*#\s*include\s*"([^"]+)"', path.read_bytes(), re.MULTILINE):
            included = (path.parent / os.fsdecode(name)).resolve()
            if included.is_file() and included not in found:
                found.append(included)
    return found


def env_inputs(header: Path, csrc: Path) -> list[Path]:
    """Every file that goes into an env's library."""
    engine = [path for part in ("batch", "driver", "env") for path in (csrc / part).glob("*.[ch]")]
    return own_sources(header) + sorted(engine)


def bare_code(header: Path) -> bytes:
    """An env's own sources, without comments and white space."""
    code = b"".join(path.read_bytes() for path in own_sources(header))
    return re.sub(rb"//[^\n]*|/\*.*?\*/|\\\r?\n|\s", b"", code, flags=re.DOTALL)


def own_function_flags(header: Path, csrc: Path) -> list[str]:
    """Flags that rename those of the contract's functions which the env defines for itself."""
    names = re.findall(r"(?m)^#undef (\w+)", (csrc / "env" / "env.h").read_text())
    code = b"\n".join(path.read_bytes() for path in own_sources(header))
    code = re.sub(rb"//[^\n]*|/\*.*?\*/", b" ", code, flags=re.DOTALL)
    # In a definition, unlike a call, a type stands before the name.
    code = re.sub(rb"#\s*define\s+\w+", b";", code)
    defined = re.findall(rb"\b(?!return\b|else\b|do\b)[A-Za-z_]\w*\s+(pf_\w+)\s*\(", code)
    return [f"-D{name}={name}_of_ours" for name in names if name.encode() in defined]


def fingerprint(header: Path) -> int:
    """A 64-bit hash of an env's code, blind to comments and white space."""
    return int.from_bytes(hashlib.sha256(bare_code(header)).digest()[:8], "little")


def compile_kernels(source: Path, folder: Path, force: bool = False) -> list[Path]:
    """Compile a file under csrc/ once for each instruction set, and return the objects."""
    csrc = source.parent.parent
    folder.mkdir(parents=True, exist_ok=True)
    objects = []
    for isa, flags in ISA_FLAGS.items():
        built = folder / f"{source.parent.name}_{source.stem}_{isa}.o"
        if force or is_stale(built, [source, *csrc.rglob("*.h")]):
            _run([*KERNEL_FLAGS, *flags, f"-DPF_ISA={isa}", f"-I{csrc}", "-c", source, "-o", built])
        objects.append(built)
    return objects


def build_env(
    header: Path,
    library: Path,
    csrc: Path,
    extra_flags: Sequence[str] = (),
    isas: Iterable[str] = ISA_FLAGS,
    driver: str = "library.c",
) -> str:
    """Compile an env for each instruction set into one library; return what the compiler said."""
    library.parent.mkdir(parents=True, exist_ok=True)
    own = _CLANG_ENV_FLAGS + _CLANG_REPORT if is_clang() else _GCC_ENV_FLAGS + _GCC_REPORT
    common = [*ENV_FLAGS, *own, f"-DPF_FINGERPRINT={fingerprint(header)}u"]
    common += own_function_flags(header, csrc)
    paths = [f"-I{csrc}", f"-I{csrc / 'env'}", "-include", str(header.resolve())]
    with tempfile.TemporaryDirectory(dir=library.parent) as scratch:
        objects = {isa: Path(scratch, f"{isa}.o") for isa in isas}

        def compile_for(isa: str) -> str:
            source = ["-c", str(csrc / "driver" / driver), "-o", str(objects[isa])]
            return _run([*common, *ISA_FLAGS[isa], f"-DPF_ISA={isa}", *paths, *source], extra_flags)

        with ThreadPoolExecutor() as pool:
            said = dict(zip(objects, pool.map(compile_for, objects), strict=True))
        linked = Path(scratch, library.name)
        kind = "-dynamiclib" if sys.platform == "darwin" else "-shared"
        _run([kind, *objects.values(), "-o", linked])
        vectorised = [isa for isa in said if _hot_loop_vectorised(said[isa], csrc)]
        vectorisation_record(library).write_text(" ".join(vectorised))
        linked.replace(library)  # atomic, and a process that has the old one loaded keeps it
    return "".join(said.values())


def vectorisation_record(library: Path) -> Path:
    return library.with_suffix(".vectorised")


def vectorised_isas(library: Path) -> list[str]:
    """Where the compiler reported, as it built a Lanes env, that the step loop vectorised."""
    return vectorisation_record(library).read_text().split()


def _hot_loop_vectorised(report: str, csrc: Path) -> bool:
    lines = (csrc / "driver" / "lanes_cpu.h").read_text().splitlines()
    hot = next(number for number, line in enumerate(lines, 1) if line.endswith("// the hot loop"))
    # The loop is compiled twice: for a whole tile, and for the last one.
    remarks = "\n".join(re.findall(rf"lanes_cpu\.h:{hot}:.*", report))
    done = re.search("loop vectorized|vectorized loop", remarks)
    return bool(done) and not re.search("couldn't vectorize loop|loop not vectorized", remarks)


def _run(arguments: Sequence[str | Path], last: Sequence[str] = ()) -> str:
    command = [*compiler(), *map(str, arguments), *user_flags(), *last]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if result.returncode != 0:
        said = re.sub(r"(?m)^.*: (optimized|missed): .*\n", "", result.stderr)
        raise BuildError(f"the C compiler failed:\n{said.strip()}")
    return result.stderr


def _check_toolchain() -> None:
    """Exit with a message unless the package can be built here."""
    try:
        compiler()
        if not Path(sysconfig.get_path("include"), "Python.h").exists():
            raise BuildError(
                "Python's headers are missing. Install them: `sudo apt install python3-dev` "
                "(Debian, Ubuntu) or `sudo dnf install python3-devel` (Fedora)"
            )
    except BuildError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    _check_toolchain()
