"""OAuth for hosted clients such as Claude's apps and ChatGPT, on the SDK's authorization server."""
