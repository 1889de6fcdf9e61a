from pathlib import Path

from hitparade.config.loader import load_deployment
from hitparade.schemas.tables import PUBLIC_TABLES, columns

PAGE = Path(__file__).parents[2] / "docs" / "tables.md"


def dictionary():
    deployment = load_deployment("appstore")
    sections = []
    for table, purpose in PUBLIC_TABLES.items():
        rows = "".join(f"| `{c.name}` | {c.type} | {c.comment} |\n" for c in columns(table, deployment))
        sections.append(f"## {table}\n\n{purpose}.\n\n| Column | Type | Meaning |\n|---|---|---|\n{rows}")
    return "\n".join(sections)


def introduction():
    return PAGE.read_text().partition("## ")[0]


def test_the_dictionary_is_the_schemas():
    assert PAGE.read_text() == introduction() + dictionary(), f"`python {__file__}` writes it anew"


if __name__ == "__main__":
    PAGE.write_text(introduction() + dictionary())
