"""Extracting the text of documents and photos. Anyone may have sent them, so parsers run in a confined process."""
