"""Score transcripts of spontaneous speech. The reference and the transcript get the same treatment."""

import re
import unicodedata

import jiwer
from num2words import num2words

FILLERS = {
    "pt": re.compile(r"[eé]+h+|a+h+n?|ã+h*n?|h[aã]+|h?u+h+[mn]?|hu+m+|h?m+|aham|uhum|ahã|ih+|oh+"),
    "en": re.compile(r"u+[hm]+|h?m+|oh"),
}
# Spoken forms, and how they are written.
WRITTEN = {
    "pt": {
        "pra": "para", "pras": "para as", "pro": "para o", "pros": "para os", "prum": "para um", "pruma": "para uma",
        "tá": "está", "tô": "estou", "tava": "estava", "tavam": "estavam", "tamos": "estamos", "cê": "você",
        "cês": "vocês", "etecetera": "etc", "etcétera": "etc", "catorze": "quatorze", "okay": "ok", "sr": "senhor",
    },
    "en": {"gonna": "going to", "yknow": "you know", "alright": "all right", "okay": "ok"},
}  # fmt: skip


def normalised(text, language):
    """Drop case, punctuation and fillers, spell out numbers, and count a stutter once."""

    def spelled(number):
        return f" {num2words(int(number[0].replace('.', '')), lang='pt_BR' if language == 'pt' else language)} "

    text = re.sub(r"(?:r\$ ?)?(\d+),(\d\d)\b", r"\1 e \2", unicodedata.normalize("NFC", text).lower())  # prices
    words = re.findall(r"\w+", re.sub(r"\d{1,3}(?:\.\d{3})+|\d+", spelled, re.sub("['’]", "", text)))
    filler, written = FILLERS.get(language), WRITTEN.get(language, {})
    text = " ".join(written.get(word, word) for word in words if not (filler and filler.fullmatch(word)))
    text = re.sub(r"\bnão é\b", "né", text)
    for length in (1, 2, 3, 1):
        text = re.sub(rf"\b(\w+(?: \w+){{{length - 1}}})(?: \1\b)+", r"\1", text)
    return text


def error_rate(notes, texts):
    """Return the word error rate, in percent, over the notes that have speech."""
    pairs = [(note, text) for note, text in zip(notes, texts, strict=True) if note.reference]
    references = [normalised(note.reference, note.language) for note, _ in pairs]
    return 100 * jiwer.wer(references, [normalised(text, note.language) for note, text in pairs])


def names_in(notes):
    """List the capitalised phrases inside the references' sentences, to serve as a vocabulary."""
    phrases = (re.findall(r"(?<=[a-zà-ú,] )[A-ZÀ-Ú][a-zà-ú]{2,}(?: [A-ZÀ-Ú][a-zà-ú]{2,})*", n.reference) for n in notes)
    return list(dict.fromkeys(phrase for found in phrases for phrase in found))


def name_counts(notes, texts, names):
    """Count the vocabulary's words: those said, those written as they should be, and those written but not said."""
    vocabulary = {word for name in names for word in name.lower().split()}
    said = right = false = 0
    for note, text in zip(notes, texts, strict=True):
        reference, written = (normalised(each, note.language).split() for each in (note.reference, text))
        for word in vocabulary:
            said += reference.count(word)
            right += min(reference.count(word), written.count(word))
            false += max(0, written.count(word) - reference.count(word))
    return said, right, false
