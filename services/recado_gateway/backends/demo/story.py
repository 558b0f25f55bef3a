"""The demo's account. Marina Duarte, an estate agent in Curitiba, is invented, as is everyone who writes to her."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from recado_core import identifiers
from recado_core.events import Account


@dataclass(frozen=True)
class DemoPerson:
    number: int
    name: str
    is_saved: bool = True
    speaks_english: bool = False

    @property
    def jid(self) -> str:
        # Britain keeps this range for fiction.
        digits = f"4477009001{self.number:02}" if self.speaks_english else f"55419900000{self.number:02}"
        return identifiers.phone_jid(digits)

    @property
    def lid(self) -> str:
        return identifiers.lid_jid(str(10**14 + self.number))


class Voice(NamedTuple):
    file: str
    seconds: int


class Document(NamedTuple):
    name: str
    caption: str
    text: str


class ScriptLine(NamedTuple):
    days_ago: int
    time: str
    author: DemoPerson
    content: str | Voice | Document | dict[str, Any]  # a dict holds the fields of WhatsApp's message
    is_reply: bool = False  # it quotes the line before
    reaction: str = ""  # the other side's
    votes: tuple[tuple[DemoPerson, str], ...] = ()


ME = DemoPerson(0, "Marina Duarte")
ANA = DemoPerson(1, "Ana Souza")
BRUNO = DemoPerson(2, "Bruno Lima")
CARLA = DemoPerson(3, "Carla Mendes")
JOAO = DemoPerson(4, "Seu João")
RAFAEL = DemoPerson(5, "Rafael Teixeira")
PAULA = DemoPerson(6, "Paula Ribeiro")
DIEGO = DemoPerson(7, "Diego", is_saved=False)
EMILY = DemoPerson(8, "Emily Carter", speaks_english=True)
TOM = DemoPerson(9, "Tom Whitfield", speaks_english=True)
LUIZA = DemoPerson(10, "Luiza Prado")
PEOPLE = (ANA, BRUNO, CARLA, JOAO, RAFAEL, PAULA, DIEGO, EMILY, TOM, LUIZA)

ACCOUNT = Account(phone=ME.jid, lid=ME.lid, name=ME.name)
ZONE = "America/Sao_Paulo"
GROUP, GROUP_SUBJECT = identifiers.join_jid("120363000000000001", identifiers.GROUP), "Equipe Araucária Imóveis"
GROUP_DESCRIPTION = "Avisos da equipe. As chaves dos imóveis ficam na recepção."
GROUP_MEMBERS, GROUP_ADMIN = (ME, LUIZA, JOAO), LUIZA
PINNED, ARCHIVED = ANA, PAULA

_HOUSE = {
    "name": "Casa do Bacacheri",
    "address": "Rua das Araucárias, 120, Curitiba",
    "degreesLatitude": -25.3985,
    "degreesLongitude": -49.2331,
}
_PAINTER = {"displayName": "Seu João", "vcard": "BEGIN:VCARD\nFN:Seu João\nTEL:+55 41 99000-0004\nEND:VCARD"}
_OPEN_HOUSE = {
    "name": "Plantão de vendas: que dia?",
    "options": [{"optionName": "Sábado de manhã"}, {"optionName": "Domingo à tarde"}],
}
_VOTES = ((LUIZA, "Sábado de manhã"), (ME, "Sábado de manhã"), (JOAO, "Domingo à tarde"))
_QUOTATION = Document(
    "orcamento-pintura.txt",
    "segue o orçamento, já com material",
    "Orçamento de pintura (exemplo inventado)\nFachada: R$ 4.200\nQuartos e sala: R$ 3.100\nTotal: R$ 7.300\n"
    "Prazo: 12 dias úteis\n",
)

HISTORY: dict[str, list[ScriptLine]] = {
    ANA.jid: [
        ScriptLine(24, "09:12", ANA, "Bom dia, Marina! Quero colocar a casa da minha mãe à venda. Você faz avaliação?"),
        ScriptLine(24, "09:20", ME, "Bom dia, Ana! Faço sim. Me manda o endereço?"),
        ScriptLine(24, "09:22", ANA, {"locationMessage": _HOUSE}),
        ScriptLine(21, "17:40", ME, "Pela visita e pelas vendas da rua, eu anunciaria por R$ 890.000."),
        ScriptLine(21, "18:05", ANA, "Achei justo. Precisa arrumar alguma coisa antes das fotos?", is_reply=True),
        ScriptLine(21, "18:11", ME, "Só as calhas, que estão vazando, e a pintura da fachada.", reaction="👍"),
        ScriptLine(20, "08:30", ME, {"contactMessage": _PAINTER}),
        ScriptLine(6, "14:02", ANA, "A chuva de ontem piorou a infiltração na garagem 😩"),
        ScriptLine(6, "14:15", ME, "Vamos resolver antes das visitas. Já falei com o Seu João."),
    ],
    BRUNO.jid: [
        ScriptLine(15, "10:03", BRUNO, "Marina, meu inquilino sai no fim do mês. Dá para alugar de novo logo?"),
        ScriptLine(15, "10:30", ME, "Dá sim. Com pintura nova, consigo uns R$ 2.800 por mês."),
        ScriptLine(9, "16:45", BRUNO, "Fiz o pagamento do boleto do condomínio hoje."),
        ScriptLine(9, "16:50", ME, "Recebido, obrigada!"),
        ScriptLine(3, "08:47", BRUNO, Voice("pt-orcamento.ogg", 5)),
    ],
    CARLA.jid: [
        ScriptLine(12, "19:20", CARLA, "Oi! Vi o anúncio do apartamento de 3 quartos no Água Verde. Aceita pet?"),
        ScriptLine(12, "19:34", ME, "Aceita! São 98 m², duas vagas, sol da manhã. Quer visitar?"),
        ScriptLine(11, "08:10", CARLA, "Quero. Vou levar meu marido."),
        ScriptLine(11, "08:12", ME, "Combinado. A reunião com o banco fica para depois da visita.", reaction="❤️"),
        ScriptLine(1, "11:26", CARLA, Voice("pt-proposta.ogg", 5)),
        ScriptLine(1, "11:27", CARLA, "Pensamos em R$ 640.000, com 30% de entrada. Será que o proprietário aceita?"),
    ],
    JOAO.jid: [
        ScriptLine(19, "07:35", ME, "Seu João, bom dia! Pode orçar a pintura da casa da Ana, no Bacacheri?"),
        ScriptLine(17, "18:20", JOAO, _QUOTATION),
        ScriptLine(17, "18:41", ME, "Aprovado. Pode começar na semana que vem?", is_reply=True),
        ScriptLine(17, "18:55", JOAO, "Posso sim, se não chover"),
        ScriptLine(17, "18:56", ME, "Fechado, obrigada!", reaction="🤝"),
    ],
    RAFAEL.jid: [
        ScriptLine(18, "13:05", RAFAEL, "Tem alguma sala comercial perto do Centro Cívico, até R$ 3.500?"),
        ScriptLine(18, "13:40", ME, "Tenho duas. A melhor é esta: https://imoveis.example/salas/centro-civico-42"),
        ScriptLine(16, "09:15", RAFAEL, "Gostei. Vou conversar com meu sócio e te aviso."),
        ScriptLine(13, "10:00", ME, "Oi, Rafael! Conseguiu falar com seu sócio? Seguro a sala até sexta."),
    ],
    PAULA.jid: [
        ScriptLine(26, "15:30", ME, "Oi, Paula! Entrou um sobrado no Ecoville do jeito que você queria."),
        ScriptLine(26, "16:02", PAULA, "Obrigada, mas já compramos. Por favor, pare de me mandar mensagem."),
        ScriptLine(26, "16:05", ME, "Claro, desculpe o incômodo. Felicidades na casa nova!"),
    ],
    DIEGO.jid: [
        ScriptLine(2, "21:48", DIEGO, "boa noite, vi a placa na Rua das Araucárias. a casa ainda tá à venda?"),
        ScriptLine(2, "21:50", DIEGO, {"callLogMesssage": {"callOutcome": "MISSED"}}),
    ],
    EMILY.jid: [
        ScriptLine(
            10, "12:10", EMILY, "Hi Marina, I'm moving to Curitiba for work and need a furnished two-bedroom flat."
        ),
        ScriptLine(10, "12:25", ME, "Welcome, Emily! I have one in Batel at R$ 4.900 a month, close to the park."),
        ScriptLine(5, "17:30", ME, "Thanks for coming today. What did you think?"),
        ScriptLine(4, "09:05", EMILY, Voice("en-viewing.ogg", 7)),
    ],
    TOM.jid: [
        ScriptLine(22, "11:00", TOM, "Marina, we're ready to sell the studio. What paperwork do you need?"),
        ScriptLine(22, "11:20", ME, "The deed, the last property tax receipt and a set of keys for viewings."),
        ScriptLine(8, "08:15", TOM, Voice("en-keys.ogg", 7)),
        ScriptLine(8, "08:30", ME, "Got the keys. I've emailed the contract: could you confirm the price on page 2?"),
    ],
    GROUP: [
        ScriptLine(14, "08:00", LUIZA, "Bom dia, equipe! As reuniões de segunda passam a ser às 9h."),
        ScriptLine(14, "08:04", ME, "Anotado."),
        ScriptLine(7, "15:10", JOAO, "A fachada do Bacacheri ficou pronta, já dá para tirar as fotos."),
        ScriptLine(7, "15:12", ME, {"pollCreationMessageV3": _OPEN_HOUSE}, votes=_VOTES),
        ScriptLine(7, "15:30", LUIZA, "Sábado é melhor para mim. Eu levo as placas.", is_reply=True),
    ],
}
# It arrives live, as the demo first starts.
NEWEST = ScriptLine(0, "", ANA, Voice("pt-calhas.ogg", 5))

ANSWERS = {
    "pt": ("Combinado, obrigado pelo retorno!", "Perfeito. Qualquer coisa eu te aviso.", "Tá ótimo 👍"),
    "en": ("Great, thanks for getting back to me!", "Perfect. I'll let you know.", "Sounds good 👍"),
}
