"""MkDocs calls these to make a site of pages that are written to be read in the repository."""

import html
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

from reports.markup import mathml

ROOT = Path(__file__).parent.parent
_FORMULA = re.compile(r'(<(span|div) class="arithmatex">)\\[(\[](.*?)\\[)\]](?=</\2>)', re.DOTALL)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add the files outside docs/ that the pages link to. The README becomes the front page."""
    names = ["README.md", "CHANGELOG.md", "CITATION.cff"]
    for path in [*(ROOT / name for name in names), *ROOT.glob("examples/**/*.*")]:
        files.append(File.generated(config, path.relative_to(ROOT).as_posix(), abs_src_path=str(path)))
    return files


def on_page_markdown(markdown: str, **_: object) -> str:
    """Shorten the links into and out of docs/, since the site has all pages in one folder."""
    return re.sub(r"\]\((\.\./|docs/)", "](", markdown)


def on_page_content(content: str, **_: object) -> str:
    """Typeset the formulas as MathML, which a browser shows without a script."""

    def typeset(match: re.Match[str]) -> str:
        style = r"\displaystyle " if match[2] == "div" else ""
        return match[1] + str(mathml(style + html.unescape(match[3])))

    return _FORMULA.sub(typeset, content)
