"""Repairs mojibake such as `JosÃ©`: UTF-8 text that was read in another encoding."""

import polars as pl

# The encodings in which UTF-8 is most often misread.
MISREADINGS = ["cp1252", "cp1250", "cp1251", "mac_roman"]
CONTROLS = r"[\x80-\x9f]"


def _garbled_in(encoding: str) -> str:
    """Return a pattern for how UTF-8 characters look when they are read in this encoding.

    Greek, Cyrillic and Arabic need two letters in a row, since one may be a measure such as `Ø½`.
    """

    def any_of(*codes: int) -> str:
        return f"[{bytes(codes).decode(encoding, 'ignore')}]"

    tail = any_of(*range(0x80, 0xC0))
    latin = any_of(0xC2, 0xC3, 0xC4, 0xC5, 0xC8) + tail
    other_alphabet = any_of(*range(0xCE, 0xDC)) + tail
    longer = any_of(*range(0xE0, 0xF5)) + tail + tail
    return f"{latin}|{other_alphabet}{other_alphabet}|{longer}"


MAY_BE_GARBLED = "|".join([CONTROLS, *map(_garbled_in, MISREADINGS)])


def ungarbled(cells: pl.Series) -> pl.Series:
    """Repair garbled cells. A pattern finds the few suspects, and ftfy decides on each."""
    is_beyond_ascii = cells.str.len_bytes() != cells.str.len_chars()
    if not is_beyond_ascii.any():
        return cells
    rows = is_beyond_ascii.arg_true()
    rows = rows.filter(cells.gather(rows).str.contains(MAY_BE_GARBLED))
    if rows.is_empty():
        return cells
    import ftfy

    suspects = cells.gather(rows)
    repairs = {text: ftfy.fix_encoding(text) for text in suspects.unique()}
    return cells.clone().scatter(rows, suspects.replace_strict(repairs))
