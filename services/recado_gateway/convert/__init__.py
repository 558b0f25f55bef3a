"""Converting WhatsApp's protobufs into our own events. Nothing here needs a connection, or neonize's Go runtime."""

from recado_gateway.convert.converter import Converter

__all__ = ["Converter"]
