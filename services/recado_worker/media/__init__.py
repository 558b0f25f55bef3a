"""The jobs that download attachments, extract their text and maintain the media folder."""
