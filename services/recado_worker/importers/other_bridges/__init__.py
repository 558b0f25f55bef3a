"""The databases of other bridges."""
