"""Recognising a request not to be contacted, in Portuguese, English and Spanish. It only ever adds a warning."""

import re

from recado_core.text.folding import fold

_FEW_WORDS = r"(?:\w+ ){0,3}?"
_PHRASES = (
    # Portuguese
    rf"par(?:e|em|a|ar) (?:de|d) {_FEW_WORDS}(?:me (?:mandar|enviar|ligar|chamar|procurar|escrever|contatar|contactar)"
    r"|(?:mandar|enviar) (?:\w+ ){0,2}?(?:mensage|msg|audio|propaganda|oferta|zap)\w*"
    r"|incomodar|perturbar|encher|insistir)",
    r"(?:nao|n) (?:me )?(?:mand|envi|escrev|procur|cham|lig|ligu|contat|contact|incomod|perturb|fal)(?:e|em|a|ar) "
    r"(?:comigo )?mais(?! (?:tarde|cedo|de|do que|que))",
    r"nao me (?:(?:mande|manda|mandem|envie|envia|enviem) (?:mensage|msg|nada)\w*|incomode|perturbe|procure|contate)",
    r"nao precisa (?:mais (?:me )?|me )(?:mandar|enviar) (?:mais )?(?:nada|mensage\w+)",
    r"chega de (?:mensage|msg|propaganda)\w*|par(?:e|em|a) com (?:ess|est)?as (?:mensage|msg|propaganda)\w*",
    r"nunca mais (?:me )?(?:mand|envi|escrev|procur|cham|ligu|fal)(?:e|em|a)",
    r"nao (?:entre|entrem|entra) (?:mais )?em contato",
    r"nao (?:quero|desejo|autorizo) (?:mais )?(?:receber|ser contac?tad\w"
    rf"|(?:\w+ )?(?:contato|mensage\w+)|que {_FEW_WORDS}mand\w+)",
    r"me (?:deix[ae]m? em paz|(?:tir[ae]|remov[ae]|exclu[ai]|retir[ae])m? d\w+ (?:\w+ )?(?:lista|cadastro|contatos))",
    r"(?:apag(?:a|ue)|exclu[ai]|remov[ae]|tir[ae]|esquec[ae]|delet[ae])m? (?:o )?meu (?:numero|contato|telefone)",
    r"(?:me )?descadastr\w+|vou (?:te |lhe )?(?:bloquear (?:voce|vc|seu numero)|denunciar)|vou te bloquear",
    # English
    r"(?:stop|quit) (?:messaging|texting|contacting|calling|writing|bothering|spamming|harassing|sending (?:me )?"
    r"(?:\w+ )?(?:messages|texts))",
    r"(?:do not|don ?t|never) (?:ever )?(?:message|text|contact|write(?: to)?|bother) (?:me|us|this number)",
    r"(?:do not|don ?t) (?:call|send) me (?:\w+ ){0,2}?(?:again|anymore|any more|messages)",
    r"(?:do not|don ?t|no longer) (?:want|wish) (?:to be contacted|to (?:hear from you|receive)|any more messages)",
    r"stop sending me|no more (?:messages|texts)",
    r"leave me alone|unsubscribe|opt (?:me )?out|(?:remove|take) me (?:from|off)|(?:delete|lose|remove) my number",
    # Spanish
    r"dej(?:a|e|en) de (?:escribirme|mandarme|enviarme|molestar\w*|llamarme|contactarme)",
    r"no me (?:escrib(?:as|a|an)|contact(?:es|e|en)|molest(?:es|e|en)|(?:mand|envi)(?:es|e|en) mas)",
    r"dej[ae]me en paz|no quiero (?:recibir|mas mensajes)",
)
_REQUEST = re.compile(rf"\b(?:{'|'.join(_PHRASES)})\b|^(?:stop|pare|parar|sair|chega|baja)$")


def asks_for_no_contact(text: str) -> bool:
    return bool(_REQUEST.search(" ".join(re.findall(r"\w+", fold(text)))))
