"""Chart descriptions as plain data, which the window and the PDF both draw."""
