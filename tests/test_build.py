"""What setup.py asks for, also of compilers and Pythons that are not at hand."""

import runpy
import sys
import sysconfig
from pathlib import Path
from types import SimpleNamespace

import pytest
import setuptools
from setuptools.command.build_ext import build_ext

SETUP = Path(__file__).parents[1] / "setup.py"


@pytest.fixture
def read_setup(tmp_path, monkeypatch):
    """Return a function that gives the arguments of `setup`, for a tiny package."""
    for name in "a/kernel.pyx", "b/shared.pxd", "b/loops.h":
        path = tmp_path / "skadanorm" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    monkeypatch.chdir(tmp_path)

    def read(gil_disabled=0):
        arguments = {}
        monkeypatch.setattr(setuptools, "setup", arguments.update)
        monkeypatch.setitem(
            sysconfig.get_config_vars(), "Py_GIL_DISABLED", gil_disabled
        )
        runpy.run_path(str(SETUP))
        return SimpleNamespace(**arguments)

    return read


@pytest.mark.parametrize("free_threaded", [False, True])
def test_the_limited_api_is_used_where_there_is_one(read_setup, free_threaded):
    setup = read_setup(gil_disabled=int(free_threaded))
    (extension,) = setup.ext_modules
    macros = dict(extension.define_macros)
    assert extension.name == "skadanorm.a.kernel"
    assert extension.depends == ["skadanorm/b/shared.pxd", "skadanorm/b/loops.h"]
    assert extension.py_limited_api != free_threaded
    assert ("Py_LIMITED_API" in macros) != free_threaded
    assert ("bdist_wheel" in setup.options) != free_threaded
    assert ("CYTHON_FREETHREADING_COMPATIBLE" in macros) == free_threaded


@pytest.mark.parametrize(("minor", "tag"), [(11, "cp311"), (12, "cp312")])
def test_a_wheel_claims_no_python_before_its_own(read_setup, monkeypatch, minor, tag):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "version_info", (3, minor, 1, "final", 0))
        setup = read_setup()
    assert setup.options["bdist_wheel"] == {"py_limited_api": tag}


def compile_flags(setup, monkeypatch, compiler):
    flags = []
    monkeypatch.setattr(
        build_ext,
        "build_extension",
        lambda _, ext: flags.extend(ext.extra_compile_args),
    )
    command = setup.cmdclass["build_ext"](setuptools.Distribution())
    command.compiler = SimpleNamespace(compiler_type=compiler)
    command.build_extension(setup.ext_modules[0])
    return flags


@pytest.mark.parametrize(("compiler", "sign"), [("unix", "-"), ("msvc", "/")])
def test_each_compiler_gets_its_own_flags(read_setup, monkeypatch, compiler, sign):
    flags = compile_flags(read_setup(), monkeypatch, compiler)
    assert {flag[0] for flag in flags} == {sign}


def test_debugging_information_is_dropped_unless_cflags_is_set(read_setup, monkeypatch):
    monkeypatch.delenv("CFLAGS", raising=False)
    assert "-g0" in compile_flags(read_setup(), monkeypatch, "unix")
    monkeypatch.setenv("CFLAGS", "-g")
    assert "-g0" not in compile_flags(read_setup(), monkeypatch, "unix")
