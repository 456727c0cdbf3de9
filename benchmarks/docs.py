"""Write tables into docs/benchmarks.md."""

from pathlib import Path

DOCS_DIRECTORY = Path(__file__).parent.parent / "docs"


def replace_sections(sections: dict[str, str]) -> None:
    """Replace the text between `<!-- NAME -->` and `<!-- /NAME -->` for each name."""
    page = DOCS_DIRECTORY / "benchmarks.md"
    text = page.read_text(encoding="utf-8")
    for name, section in sections.items():
        before, opening, rest = text.partition(f"<!-- {name} -->")
        _, closing, after = rest.partition(f"<!-- /{name} -->")
        if not closing:
            raise SystemExit(f"{page} has no <!-- {name} --> section")
        text = f"{before}{opening}\n\n{section}\n\n{closing}{after}"
    page.write_text(text, encoding="utf-8")
