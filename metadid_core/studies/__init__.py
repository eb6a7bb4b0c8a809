"""The table of studies: its columns, how its text is parsed, and the checks that turn rows into comparisons."""
