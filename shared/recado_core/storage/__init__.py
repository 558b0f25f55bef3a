"""Files on disk: media paths, free space and zips."""
