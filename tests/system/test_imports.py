"""Data flow one way: each part of the core imports only from the parts before it."""

import ast
import inspect
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path

import pytest

import metadid_core
from metadid_core.model import Settings

ROOT = Path(__file__).parents[2]
ORDER = [
    *(
        "paths",
        "hooks",
        "studies",
        "model",
        "reading",
        "importing",
        "review",
        "engines",
        "wording",
        "results",
        "charts",
    ),
    *("api", "cli", "__main__"),
]
# The folders of the dashboard, each of which imports only from those before it.
SCREEN_ORDER = [
    *("shared", "data", "glossary", "assumptions", "priors", "compare", "checks", "sensitivity"),
    *("learn", "findings", "results", "export", "shell"),
]
# A screen's own logic, which can be read and tested without Streamlit.
LOGIC = [
    "pages/checks/[!s]*.py",
    "pages/compare/c*.py",
    "pages/*/*[rn]_view.py",
    *(f"pages/data/{name}.py" for name in ("study_entry", "remedies", "template", "importer/draft")),
    *(f"pages/export/{name}.py" for name in ("bundles", "report", "script")),
    "pages/findings/outcomes_table.py",
    *(f"pages/learn/{name}.py" for name in ("lesson_charts", "lessons/*")),
    *(f"pages/results/{name}.py" for name in ("charts", "forest/chart")),
    *(f"pages/shared/slider/{name}.py" for name in ("live_view", "ranges")),
    *(
        f"pages/shared/{name}.py"
        for name in ("fit_sentences", "examples/__init__", "jobs", "persistence/workspace")
    ),
]
# docs/sensitivity.md gives these modules' paths, so they are public as they stand.
PUBLIC_BY_PATH = ("metadid_core.results.sensitivity.", "metadid_core.charts.sensitivity.")
# The modules whose internals have unit tests of their own. Everything else is tested through its package.
TESTED_INTERNALS = {
    "charts.density",
    "engines.conditional",
    "engines.stan",
    "importing.load",
    "importing.people",
    "results.classical",
    "results.method_comparison",
    "review.migration",
    "review.review",
    "studies.data_warnings.column_splits",
}
MODULES = sorted(file.relative_to(ROOT) for file in (ROOT / "metadid_core").rglob("*.py"))


def imports(module):
    """The dotted name of all that a module imports, inside functions too."""
    for node in ast.walk(ast.parse((ROOT / module).read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), ".".join(module.parent.parts))
            yield from (f"{origin}.{alias.name}" for alias in node.names)


def rank(part):
    # The package's own namespace is the public API.
    return ORDER.index(part if part in ORDER else "api")


def test_every_part_has_a_place_in_the_order():
    assert {Path(module.parts[1]).stem for module in MODULES} - {"__init__"} <= set(ORDER)


def test_each_part_imports_only_from_earlier_parts():
    backwards = [
        f"{module} imports {name}"
        for module in MODULES
        for name in imports(module)
        if name.startswith("metadid_core.") and rank(name.split(".")[1]) > rank(Path(module.parts[1]).stem)
    ]
    assert not backwards


def test_a_package_is_imported_only_through_the_names_in_its_stub():
    folders = ("metadid_core", "pages", "benchmarks", "tests")
    by_path = []
    for module in (file.relative_to(ROOT) for folder in folders for file in (ROOT / folder).rglob("*.py")):
        for name in imports(module):
            top, *path = name.split(".")
            if top != "metadid_core" or len(path) < 2 or module.parts[:2] == (top, path[0]):
                continue
            package = import_module(f"{top}.{path[0]}")
            is_public = not hasattr(package, "__path__") or ".".join(path[1:]) in package.__all__
            is_tested = module.parts[0] == "tests" and ".".join(path[:-1]) in TESTED_INTERNALS
            if not (is_public or is_tested or name.startswith(PUBLIC_BY_PATH)):
                by_path.append(f"{module} imports {name}")
    assert not by_path


@pytest.mark.parametrize(
    "stub", sorted(ROOT.glob("metadid_core/*/__init__.pyi")), ids=lambda stub: stub.parent.name
)
def test_every_public_name_exists_and_is_not_hidden_by_a_module_of_that_name(stub):
    modules = {file.stem for file in stub.parent.glob("*.py")}  # listed, since Windows ignores case in a path
    for name in imports(stub.relative_to(ROOT)):
        home, _, public = name.rpartition(".")
        if home != f"metadid_core.{stub.parent.name}":
            assert hasattr(import_module(home), public) and public not in modules


def test_the_settings_do_not_import_the_rules_for_when_they_apply():
    used = {
        name.split(".")[2] for name in imports(Path("metadid_core/model/settings.py")) if ".model." in name
    }
    assert used <= {"argument_errors", "distributions", "priors", "scales"}


def test_no_modules_import_each_other_as_they_load():
    """Packages load lazily, so a circle would break only the programs that happen to enter it at the wrong place."""
    graph = {}
    for file in (*ROOT.glob("metadid_core/**/*.py"), *ROOT.glob("pages/**/*.py")):
        name = ".".join(file.relative_to(ROOT).with_suffix("").parts)
        found = (node for node in ast.parse(file.read_text("utf-8")).body if isinstance(node, ast.ImportFrom))
        graph[name] = {
            each for node in found for a in node.names for each in (node.module, f"{node.module}.{a.name}")
        }
    TopologicalSorter(graph).prepare()


def test_no_two_folders_of_the_dashboard_import_each_other():
    backwards = [
        f"{module} imports {name}"
        for module in (file.relative_to(ROOT) for file in ROOT.glob("pages/*/**/*.py"))
        for name in imports(module)
        if name.startswith("pages.")
        and SCREEN_ORDER.index(name.split(".")[1]) > SCREEN_ORDER.index(module.parts[1])
    ]
    assert not backwards


def test_help_shows_every_setting_and_every_public_function_documents_its_parameters():
    assert set(Settings.model_fields) < set(inspect.signature(metadid_core.meta_did).parameters)
    for name in metadid_core.__all__:
        if inspect.isfunction(function := getattr(metadid_core, name)):
            described = inspect.getdoc(function).partition("Parameters\n")[2]
            for parameter in inspect.signature(function).parameters:
                assert re.search(rf"^[\w, ]*\b{parameter}\b[\w, ]* :", described, re.MULTILINE), (
                    name,
                    parameter,
                )


def test_every_file_that_the_architecture_page_names_exists():
    files = [
        file.as_posix()
        for top in ("metadid_core", "pages", "launcher", "stan", "tests")
        for file in (ROOT / top).rglob("*.*")
    ]
    named = re.findall(r"`([\w/]+\.(?:pyi?|stan))`", (ROOT / "docs/architecture.md").read_text("utf-8"))
    assert named and not [name for name in named if not any(file.endswith(f"/{name}") for file in files)]


def test_only_the_launcher_knows_of_the_screens():
    users = {
        module.as_posix()
        for module in MODULES
        for name in imports(module)
        if name.split(".")[0] in ("streamlit", "pages", "app")
    }
    assert users == {"metadid_core/cli.py"}


def test_the_logic_beside_the_screens_is_free_of_streamlit():
    files = [list(ROOT.glob(pattern)) for pattern in LOGIC]
    assert all(files)
    names = [".".join(file.relative_to(ROOT).with_suffix("").parts) for found in files for file in found]
    script = f"import sys, {', '.join(names)}; print('streamlit' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).strip() == "False"


def test_a_live_fit_loads_no_library_that_only_stan_or_charts_need():
    script = (
        "import sys; from metadid_core import meta_did, simulate_review;"
        "print(meta_did(simulate_review({'did': 5}, seed=1), engine='live'), *sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-X", "utf8", "-c", script], cwd=ROOT, encoding="utf-8")
    assert {"arviz_stats", "cmdstanpy", "altair"} & set(loaded.split()) == set() and "scipy" in loaded


@pytest.mark.parametrize("library", ["numpy", "streamlit"])
def test_the_command_starts_without_loading(library):
    """NumPy reads its thread count as it loads, and the command has yet to set it."""
    script = f"import sys, metadid_core.cli; print({library!r} in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).strip() == "False"
