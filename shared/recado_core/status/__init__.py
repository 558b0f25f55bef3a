"""The health of the bridge, the speech engine and the assistant, in sentences."""
