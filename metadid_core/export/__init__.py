"""Work that leaves the dashboard: the saved file, figures, tables, reports and a script."""
