"""Turn hints into Whisper's prompts, and its tokens into text."""

from pathlib import Path

from tokenizers import Tokenizer

from recado_speech.whisper.backend import MAX_TOKENS

MAX_HINT_TOKENS = MAX_TOKENS // 2 - 1  # what Whisper was trained with


class WhisperTokenizer:
    def __init__(self, path: Path) -> None:
        self._tokenizer = Tokenizer.from_file(str(path))
        self.end = self._special("endoftext")
        self.start = self._special("startoftranscript")
        self.no_speech = self._special("notimestamps") - 1  # its name differs between models
        self.multilingual = self.end > 50256  # the English-only models have one token fewer before it
        self.languages: dict[str, int] = {
            str(self._tokenizer.id_to_token(token)).strip("<|>"): token
            for token in range(self.start + 1, self._special("translate"))
        }

    def _special(self, name: str) -> int:
        token = self._tokenizer.token_to_id(f"<|{name}|>")
        if token is None:
            raise ValueError("its tokenizer.json is not Whisper's")
        return token

    def prompt(self, hint: str, language: str) -> list[int]:
        task = [self.languages[language], self._special("transcribe")] if self.multilingual else []
        return [*self._hint(hint), self.start, *task, self._special("notimestamps")]

    def _hint(self, hint: str) -> list[int]:
        """Encode the end of the hint, where the most important words are."""
        if not hint.strip():
            return []
        tokens = self._tokenizer.encode(" " + hint.strip(), add_special_tokens=False).ids
        # A contact can name themselves "<|en|>".
        words = [token for token in tokens if token < self.end]
        return [self._special("startofprev"), *words[-MAX_HINT_TOKENS:]]

    def text(self, tokens: list[int]) -> str:
        return " ".join(self._tokenizer.decode([token for token in tokens if token < self.end]).split())
