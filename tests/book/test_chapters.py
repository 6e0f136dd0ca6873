"""The book builds the package, and its chapters keep to one pattern."""

import ast
import re
import tomllib
from pathlib import Path

import jupytext
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from sphinx_external_toc.parsing import parse_toc_yaml

from treeshelf.book.cells import definition

ROOT = Path(__file__).parents[2]
CHAPTERS = sorted(ROOT.glob("book/[0-9][0-9]-*.md"))
each_chapter = pytest.mark.parametrize("chapter", CHAPTERS, ids=lambda path: path.stem)

# Modules, or whole packages, that hold no formula or algorithm of the subject.
PLUMBING = {
    "book": "presents the chapters",
    "datasets": "data",
    "decisions": "reads one node out of the arrays of a tree",
    "ensemble.fingerprints": "recognises the training table",
    "ensemble.quantiles": "prepares the arrays of kernels, to which chapter 17 holds its own code",
    "ensemble.tree_fitter": "shares work among workers",
    "estimators.base": "scikit-learn's protocol",
    "estimators.boosting": "checks parameters, and runs the loop that is shown",
    "estimators.boosting_classifier": "a thin class over modules that are shown",
    "estimators.boosting_regressor": "a thin class over modules that are shown",
    "estimators.c45": "a thin class over modules that are shown",
    "estimators.cart": "a thin class over modules that are shown",
    "estimators.cart_fitter": "calls the modules that are shown",
    "estimators.ensemble": "scikit-learn's protocol",
    "estimators.folds": "reads the cv parameter",
    "estimators.forest": "a thin class over modules that are shown",
    "estimators.id3": "a thin class over modules that are shown",
    "estimators.model_tree": "a thin class over modules that are shown",
    "estimators.monotonic": "reads the monotonic_cst parameter",
    "estimators.parameters": "checks parameters",
    "estimators.prune": "checks arguments, and hands node costs to pruning.weakest_link",
    "estimators.replay": "works out again what a fitted tree's grower was given",
    "estimators.single_tree": "scikit-learn's protocol",
    "estimators.training_data": "checks the arguments of fit",
    "explain.arguments": "checks arguments",
    "explain.importance": "prepares the arrays of kernels; mini has the plain form",
    "explain.proximity": "prepares the arrays of kernels; mini has the plain form",
    "explain.working": "writes out the numbers of treeshelf.splits",
    "export": "writes a fitted model in other forms",
    "fitted": "gathers what a model has learnt",
    "growing": "prepares the arrays of kernels",
    "parallel": "shares work among workers",
    "model_tree.node_models": "gathers each node's rows into batches for least_squares",
    "mini": "has a stricter test of its own",
    "plot": "draws",
    "precompile": "fills the cache of kernels",
    "pruning.validation": "hands held-out losses to pruning.weakest_link",
    "routing": "prepares the arrays of kernels",
    "table": "reads and checks a user's frame",
    "text": "writes a fitted model in words",
    "tolerances": "constants",
    "tree_checks": "checks a tree that was loaded or assigned",
}
# Our own rules of thumb. They are not the subject, so the reference describes them.
HEURISTICS = [
    "model_tree.validation",
    "pruning.shared_rows",
    "splits.shrinkage",
]


def code_cells(chapter):
    return [cell for cell in jupytext.read(chapter).cells if cell.cell_type == "code"]


def modules_shown(chapter):
    """The modules of whatever the chapter passes to show_source, found by running its imports."""
    names, shown = {}, set()
    for cell in code_cells(chapter):
        code = re.sub(r"(?m)^%.*", "", cell.source)
        for node in ast.walk(ast.parse(code)):
            if isinstance(node, ast.Import | ast.ImportFrom) and "treeshelf" in ast.unparse(node):
                exec(ast.unparse(node), names)
            elif isinstance(node, ast.Call) and ast.unparse(node.func) == "show_source":
                objects = eval(ast.unparse(ast.List(node.args)), names)
                shown |= {definition(each).__module__ for each in objects}
    return {module.removeprefix("treeshelf.") for module in shown}


def package_modules():
    package = ROOT / "treeshelf"
    paths = (path.relative_to(package) for path in package.rglob("*.py"))
    return {".".join(path.with_suffix("").parts) for path in paths if path.stem != "__init__"}


def within(module, package):
    return f"{module}.".startswith(f"{package}.")


def test_every_formula_and_algorithm_is_shown_in_a_chapter():
    shown = set().union(*map(modules_shown, CHAPTERS))
    exempt = [*PLUMBING, *HEURISTICS, "kernels"]
    due = {m for m in package_modules() if not any(within(m, package) for package in exempt)}
    assert sorted(due - shown) == []


def test_the_kernels_wait_for_the_last_chapter():
    shown = {chapter.stem: modules_shown(chapter) for chapter in CHAPTERS}
    showing = [stem for stem in shown if any(within(m, "kernels") for m in shown[stem])]
    assert showing == ["20-speed"]


def test_no_exemption_is_stale():
    exempt = [*PLUMBING, *HEURISTICS]
    assert [p for p in exempt if not any(within(m, p) for m in package_modules())] == []


@each_chapter
def test_a_chapter_states_its_aims_and_ends_with_the_same_sections(chapter):
    text = chapter.read_text(encoding="utf-8")
    assert text.index(":class: aims") < text.index("\n## ")
    sections = re.findall(r"(?m)^## (.*)", text)
    assert sections[-4:] == ["Summary", "On the shelf", "Further reading", "Exercises"]


@each_chapter
def test_exercises_are_graded_and_include_homework(chapter):
    titles = re.findall(r"(?m)^```+\{exercise\} *(\w*)", chapter.read_text(encoding="utf-8"))
    assert {"Homework"} < set(titles) <= {"Easy", "Medium", "Hard", "Homework"}


def test_the_contents_list_every_page_and_the_chapters_in_order():
    listed = [ROOT / f"{name}.md" for name in parse_toc_yaml(ROOT / "_toc.yml")]
    assert set(listed) == set(ROOT.glob("book/*.md")) | set(ROOT.glob("book/reference/*.md"))
    assert [page for page in listed if page in CHAPTERS] == CHAPTERS


@each_chapter
def test_every_cell_is_one_that_runs(chapter):
    """A cell inside another directive would be printed, but never run."""
    assert chapter.read_text(encoding="utf-8").count("{code-cell}") == len(code_cells(chapter))


@each_chapter
def test_no_cell_silences_the_numbers_in_the_prose(chapter):
    assert [cell.source for cell in code_cells(chapter) if cell.source.rstrip().endswith(";")] == []


@each_chapter
def test_figures_have_captions(chapter):
    figures = [c for c in code_cells(chapter) if re.search(r"plt\.show\(|interactive\(", c.source)]
    options = [(cell.source, cell.metadata.get("mystnb", {})) for cell in figures]
    assert [code for code, given in options if "caption" not in given.get("figure", {})] == []


def test_a_failing_cell_fails_the_tests(pytester):
    for name in ("conftest.py", "pyproject.toml"):
        (pytester.path / name).write_bytes((ROOT / name).read_bytes())
    front_matter = "---\nkernelspec: {name: python3, display_name: Python 3}\n---\n"
    cells = [f"```{{code-cell}}\n{code}\n```\n" for code in ("x = 1", "assert x", "assert not x")]
    chapter = pytester.makefile(".md", front_matter + "\n".join(cells))
    pytester.runpytest_subprocess(chapter).assert_outcomes(passed=2, failed=1)


def test_the_lock_pins_every_dependency():
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    locked = [Requirement(line) for line in lines if not line.startswith("#")]
    assert all(re.fullmatch(r"==[\w.]+", str(pin.specifier)) for pin in locked)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    names = ("book", "dask", "notebooks", "test")
    extras = [project["optional-dependencies"][name] for name in names]
    for wanted in map(Requirement, sum(extras, project["dependencies"])):
        pins = [
            str(pin.specifier)[2:] for pin in locked if pin.name == canonicalize_name(wanted.name)
        ]
        assert pins and all(version in wanted.specifier for version in pins), wanted
