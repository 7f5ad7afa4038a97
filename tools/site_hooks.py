"""MkDocs hooks, so that a link to any file in the repository works in the site too.

The README, the changelog and any other file that a page links to become pages, without a copy.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

from agents.core.registry import AGENTS
from covbandit_gym import ENV_IDS

NAMED = {
    "README.md": "index.md",
    "CHANGELOG.md": "changelog.md",
    "covbandit_gym/tables/bundled/README.md": "bundled-tables.md",
    "benchmarks/README.md": "benchmarks.md",
}
SOURCES = {uri: path for path, uri in NAMED.items()}
LANGUAGES = {".py": "python", ".toml": "toml", ".yml": "yaml", ".cff": "yaml"}
# Code is matched too, so that what looks like a link inside it is passed over.
LINK = re.compile(r"```.*?```|`[^`\n]*`|(?<=\]\()(?P<target>[^)#:\s]+)(?=[)#])", re.DOTALL)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    root = Path(config.config_file_path).parent
    for path, uri in NAMED.items():
        files.append(File.generated(config, uri, abs_src_path=str(root / path)))
    linked = {
        _in_repository(file.src_uri, link["target"])
        for file in files.documentation_pages()
        for link in LINK.finditer(file.content_string)
        if link["target"]
    }
    for path in sorted(linked - set(NAMED)):
        if not path.startswith(("docs/", "../", "/")) and (root / path).is_file():
            language, text = LANGUAGES.get(Path(path).suffix, ""), (root / path).read_text("utf-8")
            listing = f"# {path}\n\n```{language}\n{text}```\n"
            files.append(File.generated(config, _in_site(path), content=listing))
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    uri = page.file.src_uri

    def moved(link: re.Match[str]) -> str:
        if not link["target"]:
            return link[0]
        target = _in_site(_in_repository(uri, link["target"]))
        return posixpath.relpath(target, posixpath.dirname(uri) or ".")

    return LINK.sub(moved, _expanded(markdown))


def on_page_content(html: str, page: Page, files: Files, **_: object) -> str:
    """In the reference, a class that a docstring names links to its entry."""
    if not page.file.src_uri.startswith("reference/"):
        return html
    text = "".join(_expanded(file.content_string) for file in files.documentation_pages())
    paths = {name: path for path, name in re.findall(r"^::: (\S+\.(\w+))$", text, re.MULTILINE)}

    def linked(code: re.Match[str]) -> str:
        path = paths.get(code[1])
        return f'<autoref identifier="{path}">{code[0]}</autoref>' if path else code[0]

    return re.sub(r"(?<=[\s(])<code>([A-Z]\w+)</code>", linked, html)


def _expanded(markdown: str) -> str:
    markdown = markdown.replace("<!-- each agent -->", "".join(map(_agent, AGENTS.items())))
    return markdown.replace("<!-- each family -->", "".join(map(_family, ENV_IDS.items())))


def _in_repository(uri: str, target: str) -> str:
    """Where a link on this page leads, from the repository's root."""
    folder = posixpath.dirname(SOURCES.get(uri, f"docs/{uri}"))
    return posixpath.normpath(posixpath.join(folder, target))


def _in_site(path: str) -> str:
    if path.startswith("docs/"):
        return path.removeprefix("docs/")
    return NAMED.get(path, f"files/{path}.md")


def _agent(entry: tuple[str, str]) -> str:
    name, place = entry
    return _section(name, f"agents.{place.partition(':')[2]}")


def _family(entry: tuple[str, str]) -> str:
    env_id, place = entry
    return _section(env_id, place.replace(":", "."))


def _section(name: str, path: str) -> str:
    options = f"heading: '{name}', toc_label: '{name}', show_bases: false"
    return f"::: {path}\n    options: {{{options}}}\n\n"
