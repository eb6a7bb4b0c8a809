"""Export: reports, figures, tables and the script."""
