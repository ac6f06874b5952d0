import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import fastpost as fp

ROOT = Path(__file__).parents[1]
PAGES = {page: page.read_text("utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
WORKED = ROOT / "docs" / "examples.md"
pytestmark = pytest.mark.filterwarnings("error::fastpost.ConvergenceWarning")


@pytest.mark.parametrize(
    "page",
    sorted(page for page in PAGES if EXAMPLE.search(PAGES[page]) and page != WORKED),
    ids=lambda page: page.name,
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for example in EXAMPLE.findall(PAGES[page]):
        exec(compile(example, str(page), "exec"), namespace)
    plt.close("all")


def test_the_worked_examples_find_the_truth_within_their_errors(tmp_path, monkeypatch, capsys):
    test_examples_run(WORKED, tmp_path, monkeypatch)
    printed = re.findall(r": (\S+) \+- (\S+)", capsys.readouterr().out)
    found, errors = np.array(printed, float).T
    truths = np.array([520, 780, 0.8, 2, 100, 0.625, 0.192])
    assert np.all(abs(found - truths) < 3 * errors), printed
    assert np.all(errors < truths / 5), printed


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for target in re.findall(r"\]\(([\w./-]+\.\w+)[)#]", text):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_the_reference_lists_every_public_name():
    assert [name for name in fp.__all__ if f"`{name}" not in PAGES[ROOT / "docs" / "api.md"]] == []
