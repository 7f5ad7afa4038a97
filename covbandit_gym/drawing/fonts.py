"""Find fonts for users' labels, since Matplotlib's own cover only the European scripts."""

import warnings
from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text


def fit_fonts(figure: Figure, warn: bool = True) -> bool:
    """Add to each text the installed fonts that it needs. False if some character has none."""
    lacking: dict[str, None] = {}
    for text in figure.findobj(Text):
        if text.get_text().isascii():
            continue
        own = _characters(font_manager.findfont(text.get_fontproperties()))
        needed = [c for c in text.get_text() if ord(c) not in own and c.isprintable()]
        families = {character: _family_with(character) for character in needed}
        text.set_fontfamily(
            [*dict.fromkeys([*text.get_fontfamily(), *filter(None, families.values())])]
        )
        lacking |= {character: None for character, family in families.items() if not family}
    if lacking and warn:
        warnings.warn(
            f"no installed font has {''.join(lacking)[:20]!r}, so the figure shows boxes. Install "
            "one for that script, such as Noto Sans CJK, or write an SVG file",
            stacklevel=2,
        )
    return not lacking


@cache
def _family_with(character: str) -> str | None:
    for path in _font_files():
        if ord(character) in _characters(path):
            font_manager.fontManager.addfont(path)  # Matplotlib's list may predate the font
            return str(font_manager.get_font(path).family_name)
    return None


@cache
def _font_files() -> list[str]:
    known = [font.fname for font in font_manager.fontManager.ttflist]
    # Last Resort has every character, as a box.
    paths = {path for path in (*known, *font_manager.findSystemFonts()) if "LastResort" not in path}
    return sorted(paths, key=lambda path: ("Bold" in path or "Italic" in path, path))


@cache
def _characters(path: str) -> frozenset[int]:
    with suppress(OSError, RuntimeError):  # some system fonts are not ones that FreeType can use
        font = font_manager.get_font(path)
        if font.scalable:
            return frozenset(font.get_charmap())
    return frozenset()
