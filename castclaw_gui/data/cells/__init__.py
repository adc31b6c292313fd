"""The text of cells: tables of it, headings and numbers."""
