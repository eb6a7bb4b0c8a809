"""The one place where a program that embeds the core can interrupt a long computation."""

from collections.abc import Callable

#: Called between the steps of reading a large file or running many fits. The dashboard's server replaces it,
#: so that such work pauses while another visitor is waiting for a screen.
between_steps: Callable[[], None] = lambda: None  # noqa: E731
