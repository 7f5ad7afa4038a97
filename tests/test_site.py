"""The manual builds, has every public name, stays off the network, and refuses broken links."""

import re
import shutil
import subprocess
import sys

import pytest
from helpers import ROOT, public_names

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("site")]
RESULT_CLASSES = "Panels Grid SuiteResults Tuned Rates Evaluation Evaluations Choice"


def build(root, site):
    command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", site]
    return subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=600)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    built = build(ROOT, folder)
    assert built.returncode == 0, built.stderr
    return folder


def test_every_public_name_is_in_the_reference(site):
    pages = "".join(page.read_text("utf-8") for page in site.glob("reference/*.html"))
    entries = set(re.findall(r'<h\d id="([\w.]+)" class="doc doc-heading"', pages))
    assert set(public_names()) - entries == set()
    assert set(RESULT_CLASSES.split()) <= {entry.rpartition(".")[2] for entry in entries}


def test_links_to_files_outside_docs_lead_to_their_text(site):
    assert 'href="files/examples/paper.py.html"' in (site / "benchmarking.html").read_text("utf-8")
    assert "ablation.pdf" in (site / "files/examples/paper.py.html").read_text("utf-8")
    assert 'src="images/demo.png"' in (site / "index.html").read_text("utf-8")


def test_no_page_loads_from_the_network(site):
    for page in site.rglob("*.html"):
        loaded = re.findall(r'(?:\ssrc|<link [^>]*href)="([^"]*)', page.read_text("utf-8"))
        assert loaded
        assert [url for url in loaded if re.match("(https?:)?//", url)] == []


@pytest.mark.parametrize(
    ("page", "target"),
    [
        ("docs/agents.md", "absent.md"),
        ("docs/agents.md", "../examples/absent.py"),
        ("README.md", "docs/agents.md#absent"),
    ],
)
def test_a_broken_link_fails_the_build(page, target, tmp_path):
    for folder in ("agents", "benchmarks", "covbandit_gym", "docs", "examples", "tests", "tools"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=lambda *_: ["__pycache__"])
    for file in filter(lambda path: path.is_file(), ROOT.iterdir()):
        shutil.copy(file, tmp_path)
    with (tmp_path / page).open("a") as file:
        file.write(f"\n[broken]({target})\n")
    built = build(tmp_path, tmp_path / "site")
    assert built.returncode
    [warning] = re.findall("WARNING +- .*", built.stderr)
    assert "absent" in warning
