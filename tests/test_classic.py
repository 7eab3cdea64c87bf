"""`--parms`: the original's parameter file, input, method and link index."""

import random
import sys
from pathlib import Path

import original
import polars as pl
import pytest
import yaml
from helpers import succeeds, summary
from hypothesis import given
from hypothesis import strategies as st
from people import people

from dwm_comparators.classic import Cosine, Matrix, MongeElkan, WeightedMatrix
from dwm_tokenizers.words import Compress, Splitter
from pipeline import Mistake, link
from pipeline.api import is_number

COMPARATORS = {
    "ScoringMatrixStd": Matrix,
    "ScoringMatrixKris": WeightedMatrix,
    "Cosine": Cosine,
    "MongeElkan": MongeElkan,
}


def write(lines, **parms):
    Path("in.txt").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    parms = {"inputFileName": "in.txt", **parms}
    Path("parms.txt").write_text("".join(f"{key}={value}\n" for key, value in parms.items()))


def link_index(lines, **parms):
    write(lines, **parms)
    link(parms="parms.txt", out="out", parts=3)
    return Path("out/in-LinkIndex.txt").read_text(encoding="utf-8").splitlines()[1:]


@pytest.mark.parametrize("seed", range(12))
def test_random_parameters_give_what_the_plain_program_gives(seed):
    chance = random.Random(seed)
    compress, drop_repeats, by_pairs, correct = (chance.random() < 0.5 for _ in range(4))
    comparator = list(COMPARATORS)[seed % 4]
    mu, epsilon = chance.choice([0.5, 0.6, 0.754]), chance.choice([0.3, 0.55, 0.7])
    mu_step, epsilon_step = chance.choice([0.07, 0.1]), chance.choice([0, 0.03])
    lines = [",".join(row) for row in people(150, seed)[0]]

    texts = dict(line.split(",", 1) for line in lines)
    records = {
        name: original.tokenize(text, compress, drop_repeats) for name, text in texts.items()
    }
    listed = sorted({tokens[0] for tokens in records.values()})[::3]
    Path("DWM_WordList.txt").write_text("\n\n".join(listed))
    if correct:
        records = original.correct_globally(records, listed)
    plugin = COMPARATORS[comparator]
    stop_words = plugin.settings_class()(
        sigma=40, min_length=4, drop_numbers=True, drop_repeats=drop_repeats
    )
    expected = original.link(
        records, plugin(stop_words), 25, by_pairs, mu, mu_step, epsilon, epsilon_step
    )

    assert len(set(expected.values())) < len(expected)
    assert link_index(
        lines,
        tokenizerType="Compress" if compress else "Splitter",
        removeDuplicateTokens=drop_repeats,
        runGlobalCorrection=correct,
        blockByPairs=by_pairs,
        beta=25,
        sigma=40,
        comparator=comparator,
        mu=mu,
        muIterate=mu_step,
        epsilon=epsilon,
        epsilonIterate=epsilon_step,
        addRefsToLinkIndex=True,
    ) == [f"{name}, {expected[name]}, {' '.join(records[name])}" for name in sorted(records)]


@given(st.lists(st.text(st.sampled_from("aZ ß_-,'²½é\u0301\x1c\u00a0‿王٣ŉ"), min_size=1)))
def test_tokenizers_agree_with_python(texts):
    cells = pl.DataFrame({"text": texts}, {"text": pl.String}).with_row_index("record")
    for plugin in (Splitter, Compress):
        for drop in (False, True):
            found = plugin(plugin.settings_class()(drop_repeats=drop)).tokenize(cells).rows()
            lists = (original.tokenize(text, plugin is Compress, drop) for text in texts)
            assert found == [
                (record, token) for record, tokens in enumerate(lists) for token in tokens
            ]


def test_numbers_are_what_python_calls_digits():
    characters = [c for c in map(chr, range(sys.maxunicode)) if c.isalnum()]
    found = pl.DataFrame({"c": characters}).filter(is_number(pl.col("c")))["c"]
    assert found.to_list() == [c for c in characters if c.isdigit()]


def test_the_link_index_and_lines_without_an_id():
    lines = [
        "RecID,Text",
        "A9,Mary Smith,Oaks",
        "",
        "#VALUE!",
        ' A10,"MARY" SMITH OAKS ',
        ",Nobody",
        "B,",
    ]
    write(lines, hasHeader=True)
    run = succeeds("Wash", "--parms", "parms.txt")
    assert (
        Path("in-washed/in-LinkIndex.txt").read_bytes()
        == b"RefID, ClusterID\nA10, A10\nA9, A10\nB, B\n"
    )
    assert "2 lines: 4, 6." in run.stderr


def test_a_tab_delimiter():
    lines = ["a\tMary\tSmith Oaks", "b\tMary Smith\tOaks", "\tNo id"]
    assert link_index(lines, delimiter="\t", tokenizerType="Compress") == ["a, a", "b, a"]


def test_equal_records_link_at_a_threshold_of_one():
    lines = [f"{name},alpha bravo charlie" for name in "ab"]
    assert link_index(lines, comparator="ScoringMatrixKris", mu=1, epsilon=1) == ["a, a", "b, a"]


def test_the_loop_ends_when_its_step_is_rounded_away():
    lines = ["a,alpha bravo charlie", "b,alpha bravo charlia"]
    assert link_index(lines, epsilon=1, muIterate=0.001) == ["a, a", "b, b"]
    assert len(summary()["rounds"]) == 1


def test_keys_are_not_joined_text():
    link_index(["a,ABCD EFGHI", "b,ABCDE FGHI", "c,ABCD", "d,EFGHI", "e,ABCDE", "f,FGHI"])
    assert summary()["candidates"] == 0


@pytest.mark.parametrize(("first", "second"), [("MICHAEL", "MICHEAD"), ("MICHEAD", "MICHAEL")])
def test_global_correction_gives_a_tie_to_the_earlier_word_in_the_file(first, second):
    Path("DWM_WordList.txt").write_text("MICHEAT\n")
    lines = [f"z,{first}", *(f"{n},{second} {first}" for n in range(4)), f"y,{second}"]
    found = link_index(
        [*lines, "m,MICHEAL MICHEAT"], runGlobalCorrection=True, addRefsToLinkIndex=True
    )
    assert f"m, m, {first} MICHEAT" in found


@pytest.mark.parametrize(
    ("left", "right", "mended_left", "mended_right"),
    [
        ("JOHN SMITH OAKS", "JOHM SMITH OAKS", None, "JOHN SMITH OAKS"),
        ("SMITH BILL OAKS", "SMITH WILLIAM OAKS", "SMITH WILLIAM OAKS", None),
        ("SMITH MAIN OAKS", "SMITH MAIM OAKS", None, None),
        ("SMITH OAKS TEXAS", "SMITH GREAT OAKS TEXAS", "SMITH GREAT OAKS TEXAS", None),
        ("SMITH GREAT OAKS TEXAS", "SMITH OAKS TEXAS", None, "SMITH GREAT OAKS TEXAS"),
        ("SMITH MARYANN OAKS", "SMITH MARY ANN OAKS P Q", "SMITH MARY ANN OAKS", None),
        ("SMITH 1234 OAKS", "SMITH 12 34 OAKS P Q", None, "SMITH 1234 OAKS P Q"),
        ("SMITH 123456 OAKS", "SMITH 12 34 56 OAKS P Q", None, "SMITH 123456 56 P Q"),
    ],
)
def test_block_correction(left, right, mended_left, mended_right):
    Path("alias.dat").write_text("BILLIE\tBILL\nWILLIAM\tBILL\n")
    found = link_index([f"a,{left}", f"b,{right}"], blockCorrection=True, addRefsToLinkIndex=True)
    assert [line.split(", ")[2] for line in found] == [mended_left or left, mended_right or right]


def test_a_correction_can_go_without_its_file():
    write(["a,Mary Smith"], runGlobalCorrection=True, minFreqStdToken=9)
    link(parms="parms.txt", out="out", correctors=[{"name": "global", "word_list": None}])
    (used,) = yaml.safe_load(Path("out/settings.yaml").read_text())["correctors"]
    assert (used["standard_frequency"], used["word_list"]) == (9, None)


def test_a_parameter_file_as_users_keep_it():
    Path("a=b.txt").write_text("a;Mary Smith\n")
    lines = [
        "# a comment",
        "",
        " inputFileName = a=b.txt ",
        "delimiter=;",
        "mu=0.6",
        "mu=.7",
        "createFinalJoin=?",
    ]
    Path("parms.txt").write_text("\r\n".join(lines), encoding="utf-8-sig")
    link(parms="parms.txt", out="out")
    assert summary()["rounds"][0]["threshold"] == 0.7


@pytest.mark.parametrize(
    ("parms", "saying"),
    [
        ({"Beta": 3}, "line 2: 'Beta' is not a parameter. Did you mean 'beta'"),
        ({"beta": "2.5"}, "line 2: beta must be a whole number"),
        ({"hasHeader": "true"}, "one of 'True', 'False'"),
        ({"mu": 0}, "above 0"),
        ({"mu": "0,5"}, "from 0 to 1"),
        ({"beta": 12}, r"sigma \(12\) must exceed beta"),
        ({"delimiter": "/"}, "delimiter must be"),
        ({"mu": "0.5\nstray"}, "line 3: expected key=value"),
    ],
)
def test_a_bad_parameter_is_named(parms, saying):
    with pytest.raises(Mistake, match=saying):
        link_index(["a,Mary"], **parms)
