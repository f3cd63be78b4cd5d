"""Sphinx's settings. scripts/docs runs it on the whole repository, so that links are as in git."""

from pathlib import Path
from typing import Any

project = html_title = "Kiln"
extensions = ["myst_parser", "autoapi.extension", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["*.md", "docs/**", "samples/**"]
exclude_patterns = ["build*", ".*", "docs/site/contents.md"]
myst_heading_anchors = 4
default_role = "literal"
smartquotes = False

html_theme = "furo"
html_static_path = ["wide.css"]
html_css_files = ["wide.css"]
html_show_copyright = html_copy_source = False
toc_object_entries_show_parents = "hide"

# The Python reference comes from the sources and the stubs, so the extension need not be built.
autoapi_dirs = ["python/kiln"]
autoapi_root = "docs/site/api"
autoapi_add_toctree_entry = False
autoapi_options = ["members", "undoc-members", "imported-members", "show-module-summary"]
autoapi_python_class_content = "both"
python_use_unqualified_type_names = True
maximum_signature_line_length = 90


def add_contents(_: Any, name: str, source: list[str]) -> None:
    """The README is the front page. Its navigation is added here, since only Sphinx reads that."""
    if name == root_doc:
        source[0] += Path(__file__).with_name("contents.md").read_text()


def is_left_out(_: Any, kind: str, name: str, member: Any, skip: bool, options: Any) -> bool:
    return skip and not name.endswith((".__call__", ".__getitem__", ".__setitem__"))


def setup(app: Any) -> None:
    from pygments.lexers.special import TextLexer

    app.connect("source-read", add_contents)
    app.connect("autoapi-skip-member", is_left_out)
    for language in "kiln", "schedule", "loops":
        app.add_lexer(language, TextLexer)
