"""The Data screen: adding studies, editing the table, and fixing its problems."""
