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

# The package cannot be imported before it is built, so the recipe is loaded as a lone file.
recipe = runpy.run_path("src/puffer/ocean/recipe.py")

# python.org's Python would ask for both architectures, and the recipe builds for this one alone.
if sys.platform == "darwin":
    os.environ.setdefault("ARCHFLAGS", f"-arch {platform.machine()}")

# module: (C compiled once, C compiled for each instruction set). Any other .pyx needs neither.
C_SOURCES = {
    "puffer._actions": ([], ["csrc/batch/actions.c"]),
    "puffer.ocean._picture": (["csrc/draw/raster.c"], []),
    "puffer.ocean._driver": (["csrc/sync/pool.c"], []),
    "puffer.training._native": (
        ["csrc/sync/pool.c"]
        + [f"csrc/learn/{name}.c" for name in ("memory", "rollout", "advantage", "update")],
        ["csrc/learn/kernels.c"],
    ),
    "puffer.vector._sync": (["csrc/sync/counter.c", "csrc/sync/lifeline.c"], []),
}
HEADERS = sorted(str(path) for path in Path("csrc").rglob("*.h"))


def extension(pyx):
    name = ".".join(pyx.relative_to("src").with_suffix("").parts)
    once, per_isa = C_SOURCES.get(name, ([], []))
    return Extension(
        name,
        [str(pyx), *once],
        depends=HEADERS + per_isa,
        include_dirs=["csrc", numpy.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        extra_compile_args=[
            "-O2",
            "-ftree-vectorize",
            "-g0",
            "-Wall",
            "-pthread",
            *recipe["user_flags"](),
        ],
        extra_link_args=["-pthread"],
    )


class BuildNative(build_ext):
    def run(self):
        self.parallel = os.cpu_count()
        try:
            recipe["compiler"]()
            super().run()
            self.build_envs()
        except recipe["BuildError"] as error:
            raise CompileError(str(error)) from None

    def build_extension(self, ext):
        _, per_isa = C_SOURCES.get(ext.name, ([], []))
        ext.extra_objects = [
            str(built)
            for source in per_isa
            for built in recipe["compile_kernels"](Path(source), Path(self.build_temp), self.force)
        ]
        super().build_extension(ext)

    def build_envs(self):
        root = "src" if self.inplace or self.editable_mode else self.build_lib
        out = Path(root, "puffer", "ocean", "lib")

        def build(header):
            library = out / f"{header.stem}.so"
            inputs = recipe["env_inputs"](header, Path("csrc"))
            if self.force or self.editable_mode or recipe["is_stale"](library, inputs):
                print(f"building env {header.stem}")
                recipe["build_env"](header, library, Path("csrc"))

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
