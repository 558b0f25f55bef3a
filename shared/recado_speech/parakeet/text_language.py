"""Tell a text's language from its commonest words, since Parakeet does not say which one it wrote."""

from collections import Counter

from recado_speech.checks import words

OTHER = "other"
# Frequent words that the neighbouring languages do not share. OTHER holds those of Spanish, Italian, French and more.
_MARKERS = {
    "pt": """não é eu você vocês ele ela eles elas um uma umas uns com em na nas nós foi tem têm tinha isso isto muito
        muita então também já só até aí né pra ao às os são estão estou tô tá vai vou mais meu minha seu sua esse essa
        assim depois quando fazer pode bem ou obrigado obrigada oi olá bom boa sim hoje amanhã ontem ainda tudo coisa
        pelo pela há acho falar agora onde quem dois duas três noite do da o e aqui tchau beleza""",
    "en": """the and of to is it that you i we they he she was were are have has had this with for not but what my your
        be will would can there at if just about think know yes yeah thanks thank hello hi please don going an by from
        our been when which who""",
    OTHER: """y el la los las es un una del al con en pero muy yo usted ella ellos hay más también cuando eso esto qué
        sí hola gracias bueno buenos buenas tiene tengo estoy voy hacer ahora hoy mañana su sus mi lo le les fue il di
        che non è sono della gli questo ciao grazie et est je une des pas vous unha moi amb els és het een
        niet ik dat der die ist und ich și să""",
}
_LANGUAGE_OF = {word: language for language, markers in _MARKERS.items() for word in markers.split()}
MIN_SHARE = 0.1  # of the words
MIN_LEAD = 3  # times as many markers as of all the other languages


def text_language(text: str) -> str:
    """Return "pt", "en" or OTHER, or an empty string for a text that shows none of them clearly."""
    said = words(text)
    counts = Counter(_LANGUAGE_OF[word] for word in said if word in _LANGUAGE_OF)
    for language, count in counts.most_common(1):
        if count >= MIN_SHARE * len(said) and count >= MIN_LEAD * (counts.total() - count):
            return language
    return ""
