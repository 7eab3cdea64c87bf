"""A text file is read as its writer meant it, or is refused by its line."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from people import people
from test_reading import read, text

from pipeline import Mistake, wash

NAMES = {
    "cp1251": ["Иван Петров", "Ольга Смирнова", "Москва"],
    "koi8-r": ["Иван Петров", "Ольга Смирнова", "Москва"],
    "cp1253": ["Νίκος Παπαδόπουλος", "Μαρία Γεωργίου", "Αθήνα"],
    "cp1250": ["Jiří Dvořák", "Růžena Černá", "Plzeň"],
    "iso8859-2": ["Michał Wiśniewski", "Małgorzata Dąbrowska", "Łódź"],
    "gbk": ["王伟", "李娜", "北京市朝阳区"],
    "euc-kr": ["김민수", "이영희", "서울"],
    "shift-jis": ["山田太郎", "さくら", "東京都"],
    "cp1252": ["José Muñoz", "Hélène Müller", "Søren O\u2019Neil"],
    "utf-16-le": ["José", "Иван", "王伟"],
}


def among_plain_rows(names):
    plain = [[str(row[0]), row[1]] for row in people(60)[0]]
    return [["id", "name"], *plain, *([f"x{n}", name] for n, name in enumerate(names))]


@pytest.mark.parametrize("encoding", NAMES)
def test_the_encoding_is_found_and_named(encoding):
    rows = among_plain_rows(NAMES[encoding])
    assert read(text(rows).encode(encoding), notes=(notes := [])) == rows
    assert "was read as" in notes[0]


@pytest.mark.parametrize(
    "word",
    ["Muñoz", "½", "Hélène", "Niccolò", "Åsa", "£500", "€5", "20°", "a \u2013 b", "a\xa0b", "“Bo”"],
)
def test_a_lone_accent_is_taken_for_windows_1252(word):
    rows = among_plain_rows([word])
    assert read(text(rows).encode("cp1252")) == rows


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("named", [None, "UTF8"])
def test_utf8_needs_no_note(encoding, named):
    assert read("id\nZoë\n".encode(encoding), notes=(notes := []), encoding=named)[0] == ["id"]
    assert notes == []


@pytest.mark.parametrize("encoding", ["cp1252", "cp1251", "gbk"])
def test_a_stray_byte_garbles_no_other_line(encoding):
    content = text(among_plain_rows(NAMES[encoding])).encode() + b"y,O\x92Neil\n"
    expected = [*among_plain_rows(NAMES[encoding]), ["y", "O\u2019Neil"]]
    assert read(content, notes=(notes := [])) == read(content, encoding="utf-8") == expected
    assert notes == ["t.csv: the bytes on line 65 that are not UTF-8 were read as cp1252."]


@pytest.mark.parametrize(
    ("stray", "meant"),
    [(b"Ren\xe9e", "Renée"), (b"\xa35", "£5"), (b"a\x81", "a\ufffd"), (b"\xc3", "Ã")],
)
@pytest.mark.parametrize("before", [1, 600])
def test_a_stray_byte_takes_no_neighbour_with_it(stray, meant, before):
    content = ("id,name\n" + "1,北京\n" * before).encode() + stray + b"," + b"b\n"
    assert read(content)[-2:] == [["1", "北京"], [meant, "b"]]
    lines = '{"name": "Íris"}\n'.encode() * before + b'{"name": "%b"}' % stray
    assert read(lines, "t.jsonl")[-2:] == [["Íris"], [meant]]


def test_a_record_with_a_stray_byte_is_matched_and_written_rightly():
    content = "id,name,town\na,Renée Dupré,Köln\nb,Ivan Bó,Москва\n".encode()
    Path("t.csv").write_bytes(content + b"c,Ren\xe9e " + "Dupré,Köln\n".encode())
    result = wash("t.csv")
    assert result.links["cluster"].to_list() == ["a", "b", "a"]
    assert result.table("cleaned").row(2) == ("c", "Renée Dupré", "Köln")


def test_the_user_overrules_the_guess():
    Path("t.csv").write_bytes("id,name\n1,Peńa\n".encode("cp1250"))
    assert wash("t.csv", encoding="cp1252").table("cleaned")["name"][0] == "Peña"
    result = wash("t.csv", encoding="windows-1250")
    assert result.table("cleaned")["name"][0] == "Peńa"
    assert "t.csv was read as cp1250." in result.summary["notes"]
    with pytest.raises(Mistake, match="such as utf-8"):
        wash("t.csv", encoding="base64")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8", "ascii"])
def test_a_wrong_encoding_gets_a_message(encoding):
    with pytest.raises(Mistake, match="--encoding"):
        read("id,name\n1,Peña\n".encode("cp1252"), encoding=encoding)


@settings(max_examples=50)
@given(st.text(st.characters(min_codepoint=0x80, exclude_categories=["Cs"]), max_size=4))
def test_any_valid_utf8_is_read_as_such(word):
    assert read(f"id,name\n1,a{word}\n")[1] == ["1", f"a{word}"]
