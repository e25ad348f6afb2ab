"""Builds the C: the Cython extensions, and one shared library for each Ocean env."""

import os
import platform
import runpy
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py
from setuptools.errors import CompileError

# The package cannot be imported before it is built, so this module is loaded as a lone file.
compiling = runpy.run_path("src/puffer/ocean/compile.py")

# python.org's Python would ask for both architectures, and compile.py builds for this one alone.
if sys.platform == "darwin":
    os.environ.setdefault("ARCHFLAGS", f"-arch {platform.machine()}")

# module: (C compiled once, C compiled for each instruction set). Any other .pyx needs neither.
C_SOURCES = {
    "puffer.compiler.runtime._machine": (
        ["csrc/os/pool.c"]
        + [f"csrc/compiled/{name}.c" for name in ("driver", "heap", "interning", "reports")],
        [],
    ),
    "puffer.core._actions": ([], ["csrc/batch/actions.c"]),
    "puffer.ocean._picture": (["csrc/draw/raster.c"], []),
    "puffer.ocean._driver": (["csrc/os/pool.c"], []),
    "puffer.native._binding": (
        ["csrc/os/pool.c"]
        + [f"csrc/nn/{name}.c" for name in ("mlp", "normalizer", "optimizer")]
        + [f"csrc/rl/{name}.c" for name in ("collect", "tape")]
        + [f"csrc/rl/{name}.c" for name in ("actor_critic", "gae", "ppo", "rollout_buffer")]
        + [f"csrc/rl/{name}.c" for name in ("features", "off_policy", "replay_buffer")],
        ["csrc/nn/kernels.c", "csrc/rl/observations.c"]
        + [f"csrc/rl/{name}_kernel.c" for name in ("dqn", "ppo", "sac", "td3")],
    ),
    "puffer.util._lifeline": (["csrc/os/lifeline.c"], []),
    "puffer.vector.workers._sync": (["csrc/os/counter.c"], []),
}
HEADERS = sorted(str(path) for path in Path("csrc").rglob("*.h"))
# No other extension includes the headers in these folders.
OWNERS = {
    "nn": "puffer.native._binding",
    "rl": "puffer.native._binding",
    "compiled": "puffer.compiler.runtime.",
}


def extension(pyx):
    name = ".".join(pyx.relative_to("src").with_suffix("").parts)
    once, per_isa = C_SOURCES.get(name, ([], []))
    headers = [
        header for header in HEADERS if name.startswith(OWNERS.get(Path(header).parts[1], ""))
    ]
    return Extension(
        name,
        [str(pyx), *once],
        depends=headers + per_isa,
        include_dirs=["csrc", numpy.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        extra_compile_args=[
            "-O2",
            "-ftree-vectorize",
            "-g0",
            "-Wall",
            "-pthread",
            *compiling["user_flags"](),
        ],
        extra_link_args=["-pthread"],
    )


class BuildNative(build_ext):
    def run(self):
        self.parallel = os.cpu_count()
        try:
            compiling["compiler"]()
            super().run()
            self.build_envs()
        except compiling["BuildError"] as error:
            raise CompileError(str(error)) from None

    def build_extension(self, ext):
        _, per_isa = C_SOURCES.get(ext.name, ([], []))
        ext.extra_objects = [
            str(built)
            for source in per_isa
            for built in compiling["compile_kernels"](
                Path(source), Path(self.build_temp), self.force
            )
        ]
        super().build_extension(ext)

    def build_envs(self):
        root = "src" if self.inplace or self.editable_mode else self.build_lib
        out = Path(root, "puffer", "ocean", "lib")

        def build(header):
            library = out / f"{header.stem}.so"
            inputs = compiling["env_inputs"](header, Path("csrc"))
            if self.force or self.editable_mode or compiling["is_stale"](library, inputs):
                print(f"building env {header.stem}")
                compiling["build_env"](header, library, Path("csrc"))

        folders = Path("ocean").glob(os.environ.get("PUFFER_BUILD_ENV") or "*")
        headers = [folder / f"{folder.name}.h" for folder in sorted(folders)]
        with ThreadPoolExecutor(self.parallel) as pool:
            list(pool.map(build, filter(Path.exists, headers)))


class BuildPython(build_py):
    def run(self):
        super().run()
        if not self.editable_mode:
            for folder in ("csrc", "ocean"):
                self.copy_tree(folder, str(Path(self.build_lib, "puffer", "bundled", folder)))


setup(
    ext_modules=cythonize(
        [extension(pyx) for pyx in sorted(Path("src").rglob("*.pyx"))],
        build_dir="build/cython",
        include_path=["src"],
        compiler_directives={"language_level": 3},
    ),
    cmdclass={"build_ext": BuildNative, "build_py": BuildPython},
)
