"""Sphinx's settings for `make docs`. The site is the README, docs/ and dashboards/."""

import re

project = html_title = "studyrun"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md", "docs/*.rst", "dashboards/**.md"]
myst_heading_anchors = 3
autodoc_typehints = "description"
autodoc_member_order = "bysource"
napoleon_use_ivar = True
default_role = "code"


def add_navigation(app, name, source):
    """Make the sidebar from the README's tables of pages, so that they are listed only once."""
    if name == "dashboards/README":
        source[0] += "\n```{toctree}\n:hidden:\n:glob:\n\n*/README\n```\n"
    if name == root_doc:
        manual = source[0][source[0].index("## The manual") :]
        for caption, rows in re.findall(r"^\| (\w[^|]*) \|.*\n((?:\|.*\n)+)", manual, re.MULTILINE):
            pages = "\n".join(re.findall(r"^\| \[.*?\]\((.*?)\.\w+\)", rows, re.MULTILINE))
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{pages}\n```\n"


def setup(app):
    app.connect("source-read", add_navigation)
