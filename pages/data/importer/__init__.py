"""The page on which a sheet is mapped and imported."""
