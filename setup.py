"""Builds every Cython file. The rest is in setup.cfg and pyproject.toml."""

import os
import sys
import sysconfig
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# One wheel serves later Pythons too, but free-threaded builds have no limited API.
LIMITED_API = not sysconfig.get_config_var("Py_GIL_DISABLED")
MACRO = (
    ("Py_LIMITED_API", "0x030B0000")
    if LIMITED_API
    # The modules have no global state. Unless they say so, Python turns the GIL on.
    else ("CYTHON_FREETHREADING_COMPATIBLE", "1")
)
# Never an earlier one: the headers of 3.12.1 skip reference counts that 3.11 needs,
# whichever limited API is asked for (CPython's issue 134989).
OLDEST_PYTHON = f"cp{sys.version_info[0]}{sys.version_info[1]}"

# No fused multiply-add, so that a loop rounds alike whichever instruction set it is
# compiled for. BLAS and the C library's exp and log still differ between machines.
GNU_FLAGS = ["-O3", "-ffp-contract=off"]
# Debugging information takes a third of the build's time. CFLAGS=-g keeps it.
if "CFLAGS" not in os.environ:
    GNU_FLAGS.append("-g0")
MSVC_FLAGS = ["/O2", "/fp:precise", "/std:c11"]


class BuildWithFlags(build_ext):
    """Compiles on all cores, and chooses the flags once the compiler is known."""

    def build_extensions(self) -> None:
        from Cython.Build import cythonize

        for ext in self.extensions:  # beforehand, since Cython is not safe in threads
            ext.sources = cythonize(ext, force=self.force, quiet=True)[0].sources
        self.parallel = self.parallel or True
        super().build_extensions()

    def build_extension(self, ext: Extension) -> None:
        is_msvc = self.compiler.compiler_type == "msvc"
        ext.extra_compile_args = MSVC_FLAGS if is_msvc else GNU_FLAGS
        super().build_extension(ext)


def files(pattern: str) -> list[str]:
    return sorted(path.as_posix() for path in Path("skadanorm").rglob(pattern))


setup(
    ext_modules=[
        Extension(
            source.removesuffix(".pyx").replace("/", "."),
            [source],
            depends=files("*.pxd") + files("*.h"),
            define_macros=[MACRO],
            py_limited_api=LIMITED_API,
        )
        for source in files("*.pyx")
    ],
    cmdclass={"build_ext": BuildWithFlags},
    options={"bdist_wheel": {"py_limited_api": OLDEST_PYTHON}} if LIMITED_API else {},
)
