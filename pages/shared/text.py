"""Most Streamlit labels are Markdown. Anything that holds the user's words passes through `plain` first."""

import re

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# Links, arrows and emoji are recognised after escapes are resolved, so an invisible joiner breaks them up.
_STILL_ACTIVE = re.compile(r"(?<=www)(?=\.)|(?<=:)(?=\S)|(?=@)|(?<=[-<>~=])(?=[-=>])", re.IGNORECASE)


def plain(text: str) -> str:
    """Escape text so that Markdown shows it literally, on one line."""
    broken = _STILL_ACTIVE.sub("\u2060", " ".join(text.split()))
    return _PUNCTUATION.sub(r"\\\g<0>", broken)
