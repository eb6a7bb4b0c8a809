"""From a file or a DataFrame to a table of studies, asking about whatever is unclear."""
