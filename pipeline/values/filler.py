"""Recognises filler, which people enter in place of a value, and cells that say yes or no."""

import re
import unicodedata

import polars as pl

# None of these is also a common name or place, as `nada`, `brak` and `n.d.` are.
_PHRASES = {
    "English": "none, unknown, missing, unspecified, not available, not applicable, not known, "
    "not given, not provided, not specified, not stated",
    "German": "unbekannt, keine angabe, keine angaben, ohne angabe, nicht bekannt, "
    "nicht angegeben, nicht vorhanden, entfällt",
    "French": "inconnu, inconnue, néant, aucune, non renseigné, non renseignée, non communiqué, "
    "non disponible, sans objet",
    "Spanish": "desconocido, desconocida, ninguno, ninguna, sin datos, sin información, "
    "no disponible, no aplica, no consta",
    "Portuguese": "desconhecido, desconhecida, nenhum, nenhuma, não informado, não informada, "
    "não consta, sem informação",
    "Italian": "sconosciuto, sconosciuta, nessuno, nessuna, non disponibile, non specificato",
    "Dutch": "onbekend, niet bekend, niet van toepassing",
    "Nordic": "okänd, okänt, ukjent, ukendt, tuntematon, ei tiedossa",
    "Central European": "nieznany, nieznana, nieznane, brak danych, nie dotyczy, neznámý, "
    "neznámé, neuvedeno, ismeretlen, nincs adat, necunoscut",
    "Turkish": "bilinmiyor, belirtilmemiş",
    "Russian and Ukrainian": "неизвестно, неизвестен, нет данных, не указано, не указан, "
    "не указана, отсутствует, н/д, невідомо, немає даних",
    "Greek": "άγνωστο, άγνωστη, άγνωστος, άγνωστοσ",
    "Arabic, Hebrew and Hindi": "غير معروف, غير متوفر, لا يوجد, לא ידוע, अज्ञात",
    "Chinese and Japanese": "不明, 未知, 不详, 不詳, 暂无, 无, 無, 無し, なし, 該当なし, 未記入",
    "Korean": "없음, 해당없음, 해당 없음, 알 수 없음, 모름",
    "South-East Asian": "ไม่ทราบ, ไม่ระบุ, không rõ, tidak diketahui, tidak ada",
}


def _with_and_without_accents(phrases: str) -> str:
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", phrases))
    both = f"{phrases}, {unicodedata.normalize('NFC', bare)}"
    return "|".join(dict.fromkeys(both.split(", ")))


FILLER = "|".join(
    [
        *map(_with_and_without_accents, _PHRASES.values()),
        r"#?n/a|n\.a\.?|[ns]/d|k\. ?a\.?|n\.v\.t\.?|tb[acd]|x{3,}|#\w+[!?]",
        r"(test|no-?e?mail|none|na|no-?reply|unknown|declined|refused)@\S+",
        r"0{3,}|1{7,}|5{7,}|9{5,}|0?1234567890?",
        r"1?9000101|19010101|18000101|17530101|00010101|18991230|18991231|29991231|99991231",
    ]
)
"""A pattern for what people enter in place of a value, in lower case and with bare digits."""

_SPACED_FILLER = re.sub(r"(?<!{)\d", r"(\g<0>[ ()./-]*)", FILLER)  # such as 000-000-0000
_NULLS = "(?-i:NULL|null|NaN|nan|NA)"  # Null, Nan and Na are names
_YEAR_LAST = r"(0?1[/.-]){2}(190[01]|1800|1753|0001)|(3[01][/.-]12|12[/.-]3[01])[/.-](1899|[29]999)"
_MIDNIGHT = r"(t? ?0?0:00(:00(\.0+)?)?z?)?"
_NO = (
    r"0+(\.0*)?|[nf]|no|false|off|unchecked|nein|falsch|non|faux|falso|n[aã]o|nee|nej|nei|nie|ne|ei"
    r"|hay[\u0131i]r|нет|ложь|否|いいえ|아니오|아니요"
)


def is_filler(text: pl.Expr) -> pl.Expr:
    """Whether a cell is blank, or only stands in for a value."""
    filler = rf"({_SPACED_FILLER}|{_YEAR_LAST}){_MIDNIGHT}|{_NULLS}|[\p{{Pd}}?.]*"
    is_price = text.str.contains(r"^[\s(]*[0-9]+\.[0-9]{1,2}[\s)]*$")  # such as 999.99 and 0.00
    return text.str.contains(rf"(?i)^(\+\d+ )?[\s(]*({filler})\s*$") & ~is_price


def are_filler(cells: pl.Series) -> pl.Series:
    return cells.to_frame().select(is_filler(pl.first())).to_series()


def says_no(text: pl.Expr) -> pl.Expr:
    """Whether a cell is a no, a false or a zero."""
    return text.str.contains(rf"(?i)^\s*({_NO})\s*$")


def says_yes(text: pl.Expr) -> pl.Expr:
    """Whether a flag is set. Anything but a no or filler sets it, such as an `x` or a date."""
    return ~says_no(text) & ~is_filler(text)
