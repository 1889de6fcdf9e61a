import ast
from collections import defaultdict
from pathlib import Path

import hitparade

# The client has public classes for things that the engine also names, with the same meaning.
PUBLIC = Path("client/results.py")


def defined_types(file):
    for node in ast.parse(file.read_text()).body:
        if isinstance(node, ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.AnnAssign) and ast.unparse(node.annotation) == "TypeAlias":
            yield node.target.id


def test_no_two_classes_or_type_aliases_share_a_name():
    root = Path(hitparade.__file__).parent
    files = defaultdict(list)
    for package in root.iterdir():
        for file in package.rglob("*.py"):
            for name in defined_types(file):
                if not name.startswith("_") and file != root / PUBLIC:
                    files[name].append(str(file.relative_to(root)))
    assert "Deployment" in files
    assert {name: own for name, own in files.items() if len(own) > 1} == {}
