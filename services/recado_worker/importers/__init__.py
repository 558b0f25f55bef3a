"""The import job: chat exports and the databases of other bridges."""
