"""Putting users' text into Markdown."""

import re


def plain(text: object) -> str:
    """A user's text as one line that Markdown shows as it is."""
    line = " ".join(str(text).split())
    return re.sub(
        r"[\\`*\[\]<>|&~#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", r"\\\g<0>", line
    )
