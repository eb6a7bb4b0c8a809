"""Words that mean nothing to a reviewer."""

import re

# A file's name is the user's own, and "did" is English unless it stands alone or for a kind of study.
CODE_NAMES = re.compile(r"\b(?:[a-z]+(?:_[a-z]+)+(?!\.csv)|rct|pp|did stud\w+)\b|^did$", re.MULTILINE)
ENGINE_TALK = re.compile(r"\b(?:Stan|engines?|converge\w*|draws|chains?|R-hat)\b", re.IGNORECASE)
