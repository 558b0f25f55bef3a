"""People and groups: finding them, naming them, and who may read or contact them."""
