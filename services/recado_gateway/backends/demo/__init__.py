"""An invented account, for trying Recado without a phone."""
