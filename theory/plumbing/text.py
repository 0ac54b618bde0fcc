"""This module makes users' text safe for a terminal."""

import unicodedata


def printable(text: object) -> str:
    """Put a text on one line, with control characters spelt out so that they cannot act."""
    flat = " ".join(str(text).splitlines()).replace("\t", " ")
    return "".join(ascii(x)[1:-1] if unicodedata.category(x) in ("Cc", "Cf", "Cs") else x for x in flat)
