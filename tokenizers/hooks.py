"""The built-in tokenizers."""

from pipeline.api import Plugin, hookimpl

from .phonetic import Phonetic
from .universal import Universal
from .words import Compress, Splitter


@hookimpl
def dwm_plugins() -> list[type[Plugin]]:
    return [Universal, Splitter, Compress, Phonetic]
