"""The brief: the document for the person who acts on the forecast."""
