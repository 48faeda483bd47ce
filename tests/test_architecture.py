"""The rules of docs/architecture.md that `lint-imports` cannot check."""

import ast
import graphlib
import re
from collections import defaultdict
from pathlib import Path

import grimp

import synapse

ROOT = Path(synapse.__file__).parent
SOURCES = {file.relative_to(ROOT).as_posix(): file.read_text() for file in ROOT.rglob("*.py")}
#: Users know both `synapse.Tool` and `synapse.synth.Tool`.
SHARED_NAMES = {"Tool"}


def files_with(pattern):
    return {name for name, text in SOURCES.items() if re.search(pattern, text)}


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("synapse", exclude_type_checking_imports=True, cache_dir=None)
    graph.remove_import(importer="synapse.synth.clients", imported="synapse.app")  # As in pyproject.toml.
    imports = {module: graph.find_modules_directly_imported_by(module) - {module} for module in graph.modules}
    graphlib.TopologicalSorter(imports).prepare()  # Raises CycleError, which names the circle.


def test_no_two_public_classes_share_a_name():
    homes = defaultdict(set)
    for name, text in SOURCES.items():
        for node in ast.parse(text).body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                homes[node.name].add(name)
    assert {name: files for name, files in homes.items() if len(files) > 1 and name not in SHARED_NAMES} == {}


def test_only_the_runner_makes_a_root_context():
    assert files_with(r"(?<![\w.])Context\(") == {"runs/runner.py"}
    assert files_with(r"\.root_context\(") == {"runs/runner.py", "app.py"}  # `Synapse.match` calls no tool.


def test_only_sessions_inserts_or_updates_runs():
    assert files_with(r"\bruns\.(insert|update)\(|(insert|add|update)\(runs\b") == {"runs/sessions.py"}


def test_only_the_queue_imports_dbos():
    assert files_with(r"(from|import) dbos\b") == {"server/queue.py"}


def test_frontends_hold_no_sql():
    assert {
        name for name in files_with(r"sqlalchemy|store\.tables") if name.startswith("frontends/")
    } == set()


def test_each_folder_of_tests_mirrors_a_package():
    tests = Path(__file__).parent
    folders = {file.parent.relative_to(tests) for file in tests.rglob("test_*.py")}
    assert {folder.name for folder in folders if not (ROOT / folder).is_dir()} == {"released", "browser"}
