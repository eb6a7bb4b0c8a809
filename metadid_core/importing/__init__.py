"""From a sheet's cells to a table of studies: `propose_mapping` guesses, and `apply_mapping` follows the mapping."""
