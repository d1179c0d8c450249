"""Sphinx's configuration."""

import skadanorm

project = "skadanorm"
author = "the skadanorm maintainers"
release = skadanorm.__version__

extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.mathjax",
    "numpydoc",
    "sphinx_gallery.gen_gallery",
]
default_role = "literal"
exclude_patterns = ["_build"]
html_theme = "furo"
html_show_copyright = False

autodoc_default_options = {"members": True}
autodoc_typehints = "none"
numpydoc_show_class_members = False

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "auto_examples",
    "filename_pattern": r"\.py$",
    "ignore_pattern": "benchmarks",
    "nested_sections": False,
    "download_all_examples": False,
}
