"""Filling in a page's template. Every page is one file that needs no network."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader

from ..storage.files import write_bytes


def render(path: Path, template: str, *, key: str = "", **values: object) -> None:
    write_bytes(path, _templates().get_template(template).render(key=key, **values).encode(errors="replace"))


def is_current(path: Path, key: str) -> bool:
    """Whether the page was made from what `key` stands for."""
    if not path.exists():
        return False
    with path.open("rb") as page:
        return f'data-key="{key}"'.encode() in page.read(100)


@cache
def _templates() -> Environment:
    loader = FileSystemLoader(Path(__file__).with_name("templates"))
    templates = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True, auto_reload=False)
    templates.filters["number"] = lambda value, form=".1f": (
        format(value, form) if isinstance(value, int | float) else "–"
    )
    return templates
