"""Photos and documents, made fit for an agent. Anyone may have sent them, so they are parsed in a confined process."""
