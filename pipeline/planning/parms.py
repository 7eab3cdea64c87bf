"""Converts the original Data Washing Machine's parameter file to and from our settings."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from pipeline.errors import Mistake, suggest
from pipeline.reading.text import read_lines
from pipeline.storage.location import Location


def _one_of(**meanings: Any) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        if text not in meanings:
            raise ValueError(f"one of {', '.join(map(repr, meanings))}")
        return meanings[text]

    return parse


def _integer(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch("[0-9]{1,18}", text) or int(text) < least:
            raise ValueError(f"a whole number of at least {least}")
        return int(text)

    return parse


def _step(text: str) -> float:
    if not re.fullmatch(r"\+?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text) or float(text) > 1:
        raise ValueError("a number from 0 to 1, such as 0.5")
    return float(text)


def _threshold(text: str) -> float:
    if _step(text) == 0:
        raise ValueError("above 0")
    return float(text)


_boolean = _one_of(**{"True": True, "False": False})
COMPARATORS = {
    "ScoringMatrixStd": "matrix",
    "ScoringMatrixKris": "weighted-matrix",
    "Cosine": "cosine",
    "MongeElkan": "monge-elkan",
}

# Each key's parser, and the original's default.
KEYS: dict[str, tuple[Callable[[str], Any], str]] = {
    "inputFileName": (str, ""),
    "delimiter": (_one_of(**{character: character for character in ",;:|\t"}), ","),
    "hasHeader": (_boolean, "False"),
    "tokenizerType": (_one_of(Splitter="splitter", Compress="compress"), "Splitter"),
    "removeDuplicateTokens": (_boolean, "False"),
    "truthFileName": (str, ""),
    "beta": (_integer(2), "2"),
    "minBlkTokenLen": (_integer(0), "4"),
    "excludeNumericBlocks": (_boolean, "True"),
    "blockByPairs": (_boolean, "True"),
    "sigma": (_integer(3), "12"),
    "removeExcludedBlkTokens": (_boolean, "True"),
    "comparator": (_one_of(**COMPARATORS), "ScoringMatrixStd"),
    "matrixNumTokenRule": (_boolean, "False"),
    "matrixInitialRule": (_boolean, "False"),
    "mu": (_threshold, "0.5"),
    "muIterate": (_step, "0.1"),
    "epsilon": (_threshold, "0.5"),
    "epsilonIterate": (_step, "0"),
    "runGlobalCorrection": (_boolean, "False"),
    "minFreqStdToken": (_integer(0), "5"),
    "maxFreqErrToken": (_integer(0), "3"),
    "minLenStdToken": (_integer(0), "3"),
    "blockCorrection": (_boolean, "False"),
    "addRefsToLinkIndex": (_boolean, "False"),
    # These three only made the original log more.
    "runIterationProfile": (_boolean, "False"),
    "globalCorrectionDetail": (_boolean, "False"),
    "blockCorrectionDetail": (_boolean, "False"),
    # The original accepts these two, but no longer uses them.
    "runClusterMetrics": (str, ""),
    "createFinalJoin": (str, ""),
}


# The settings of the blocker and the judge, each with the key that gives its value.
BLOCKER = {
    "beta": "beta",
    "by_pairs": "blockByPairs",
    "min_length": "minBlkTokenLen",
    "drop_numbers": "excludeNumericBlocks",
}
JUDGE = {"epsilon": "epsilon", "epsilon_step": "epsilonIterate", "threshold_step": "muIterate"}


def read_parms(location: Location) -> dict[str, Any]:
    values = {key: parse(default) for key, (parse, default) in KEYS.items()}
    for number, line in read_lines(location):
        if not line.lstrip().startswith("#"):
            key, value = _parse_line(line, f"{location}, line {number}")
            values[key] = value
    for greater, lesser in (("sigma", "beta"), ("minFreqStdToken", "maxFreqErrToken")):
        if values[greater] <= values[lesser]:
            raise Mistake(
                f"{location}: {greater} ({values[greater]}) must exceed "
                f"{lesser} ({values[lesser]})."
            )
    return _settings(values)


def _parse_line(line: str, where: str) -> tuple[str, Any]:
    key, equals, value = line.partition("=")
    key = key.strip()
    if not equals:
        raise Mistake(f"{where}: expected key=value, but found {line[:60]!r}.")
    if key not in KEYS:
        raise Mistake(f"{where}: {key[:60]!r} is not a parameter. {suggest(key, KEYS)}")
    value = "\t" if key == "delimiter" and value.strip(" ") in ("\t", r"\t") else value.strip()
    try:
        return key, KEYS[key][0](value)
    except ValueError as expected:
        raise Mistake(f"{where}: {key} must be {expected}, not {value!r}.") from None


def _settings(parms: dict[str, Any]) -> dict[str, Any]:
    tokenizer = {"name": parms["tokenizerType"], "drop_repeats": parms["removeDuplicateTokens"]}
    if parms["tokenizerType"] == "compress":
        tokenizer["delimiter"] = parms["delimiter"]

    comparator = {
        "name": parms["comparator"],
        "sigma": parms["sigma"],
        "min_length": parms["minBlkTokenLen"] if parms["removeExcludedBlkTokens"] else 0,
        "drop_numbers": parms["removeExcludedBlkTokens"] and parms["excludeNumericBlocks"],
        "drop_repeats": parms["removeDuplicateTokens"],
    }
    if parms["comparator"] in ("matrix", "weighted-matrix"):
        comparator["exact_numbers"] = parms["matrixNumTokenRule"]
        comparator["exact_initials"] = parms["matrixInitialRule"]

    correctors: list[object] = []
    if parms["runGlobalCorrection"]:
        thresholds = {
            "standard_frequency": parms["minFreqStdToken"],
            "suspect_frequency": parms["maxFreqErrToken"],
            "min_length": parms["minLenStdToken"],
        }
        correctors.append({"name": "global", **thresholds})
    if parms["blockCorrection"]:
        correctors.append("block")
    return {
        "data": [parms["inputFileName"]] if parms["inputFileName"] else [],
        "layout": "lines",
        "delimiter": parms["delimiter"],
        "header": parms["hasHeader"],
        "truth": parms["truthFileName"] or None,
        "link_index": "tokens" if parms["addRefsToLinkIndex"] else "ids",
        "method": "classic",
        "threshold": parms["mu"],
        "tokenizer": tokenizer,
        "correctors": correctors,
        "blocker": {"name": "frequency"} | {name: parms[key] for name, key in BLOCKER.items()},
        "comparator": comparator,
        "judge": {"name": "entropy"} | {name: parms[key] for name, key in JUDGE.items()},
    }


def parms_text(settings: Mapping[str, Any]) -> str:
    """Return a parameter file for these settings of the classic method, without correctors."""
    tokenizer, comparator, data = settings["tokenizer"], settings["comparator"], settings["data"]
    values = {key: default for key, (_, default) in KEYS.items() if default} | {
        "inputFileName": next(iter(data.values() if isinstance(data, dict) else data)),
        "delimiter": settings["delimiter"] or ",",
        "hasHeader": settings["header"] is not False,
        "tokenizerType": tokenizer["name"].title(),
        "removeDuplicateTokens": tokenizer["drop_repeats"],
        **{key: settings["blocker"][name] for name, key in BLOCKER.items()},
        "sigma": comparator["sigma"],
        "comparator": next(key for key in COMPARATORS if COMPARATORS[key] == comparator["name"]),
        "matrixNumTokenRule": comparator.get("exact_numbers", False),
        "matrixInitialRule": comparator.get("exact_initials", False),
        "mu": settings["threshold"],
        **{key: settings["judge"][name] for name, key in JUDGE.items()},
    }
    return "".join(f"{key}={value}\n" for key, value in values.items())
