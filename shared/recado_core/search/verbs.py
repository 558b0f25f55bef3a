"""The forms of a folded verb in Portuguese, Spanish and English."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

_ENDINGS = {
    "ar": "ar o a e am em amos ei ou aram ava avam ando ado ada ados adas arei ara aria arem asse an aron aba",
    "er": "er o e a em am emos i eu eram ia endo ido ida idos idas erei era eria erem esse en io ieron iendo",
    "ir": "ir o e a em am imos i iu iram ia indo ido ida idos idas irei ira iria irem isse en io ieron iendo",
}
# A word that ends like this is taken for a verb in -ar even if it is not listed. `sala` or `telhado` is not.
_ONLY_VERBS_END_IN = ("ar", "ei", "ou", "aram", "aron", "ando", "arem", "avam")
_SHORTEST_STEM = 3
# A stem keeps its sound: pagar, paguei; vencer, venço (folded, venco); corrigir, corrijo.
_BEFORE_E = {"c": "qu", "g": "gu"}
_SOFT_C = frozenset(["abracar", "almocar", "avancar", "comecar", "dancar", "forcar", "lancar", "orcar", "reforcar"])

_REGULAR = """
    abracar acabar aceitar acertar achar acompanhar acordar adiantar adiar adorar agendar aguardar ajudar ajustar
    almocar alquilar alterar alugar analisar anotar anunciar apagar apresentar aprovar arrumar assinar atrasar
    atualizar aumentar autorizar avaliar avancar avisar baixar buscar cadastrar calcular cancelar chamar chegar cobrar
    colocar combinar comecar comprar confirmar consertar consultar contratar conversar convidar cotar cuidar custar
    dancar deixar demorar depositar descontar desocupar emprestar encaminhar encontrar ensinar entrar entregar enviar
    errar esperar estacionar estragar estudar explicar falar faltar fechar ficar financiar firmar forcar funcionar
    ganhar gastar gostar guardar hablar indicar informar instalar interessar jantar jogar lancar lavar lembrar levar
    liberar ligar limpar llamar llegar mandar marcar melhorar morar mostrar mudar necesitar negar negociar olhar orcar
    pagar parcelar passar pegar pensar perguntar pintar precisar preguntar preparar procurar protocolar quebrar quitar
    reajustar reclamar recusar reforcar reformar registrar remarcar renovar reservar retirar retornar revisar separar
    solicitar telefonar tentar terminar testar tirar tomar trabajar trabalhar tratar trocar usar vazar verificar
    viajar visitar vistoriar voltar votar acontecer agradecer aparecer aprender atender bater beber chover comer
    conhecer correr dever devolver entender escolher escrever esquecer morrer nascer oferecer perder preencher
    prometer receber recibir resolver responder vencer vender viver abrir assistir conferir conseguir construir
    corrigir cumprir decidir descobrir desistir discutir dividir dormir emitir escribir garantir imprimir incluir
    investir medir pedir permitir preferir rescindir reunir subir sugerir transferir
"""
# Forms that no rule gives, each line after its infinitive. These verbs take the regular endings too.
_EXTRA_FORMS = """
    abrir aberto aberta abertos abertas abierto
    aceitar aceitos aceitas
    conferir confiro confira
    conseguir consigo consiga
    corrigir corrijo corrija
    descobrir descubro descubra descoberto
    devolver devuelvo devuelve devuelto
    dormir durmo durma
    entregar entregues
    escrever escrito escrita
    imprimir impresso impressa
    pagar pagos pagas
    pedir peco pido pide pidio
    perder perco perca
    preferir prefiro prefira
    subir sobe sobem
    sugerir sugiro
    transferir transfiro transfira
"""
_IRREGULAR = """
    fazer faco faz fazem fazemos fiz fez fizemos fizeram fazia fazendo feito feita feitos feitas farei fara faria fizer
    dizer digo diz dizem disse disseram dizia dizendo dito diga
    trazer trago traz trazem trouxe trouxeram trazia trazendo trazido traga trarei
    querer quero quer querem queremos quis quiseram queria querendo quiser quiero quiere quieren
    poder posso pode podem podemos pude puderam podia poderia possa puder puedo puede pueden
    saber sei sabe sabem sabemos soube souberam sabia sabendo saiba souber
    sair saio sai saem saimos saiu sairam saindo
    cair caio cai caem caiu cairam caindo caido
    ver vejo vemos vi viu viram vendo veja
    vir venho vem veio vieram vinha vindo venha vier
    dar dou dei deu deram damos dava dando darei
    ter tenho tem temos tive teve tiveram tinha tenha tiver terei
    propor proponho propoe propus propos propuseram propondo proposto
    hacer hago hace hacen hice hizo hicieron haciendo hecho
    pay pays paid paying
    buy buys bought buying
    sell sells sold selling
    send sends sent sending
    spend spends spent spending
    lend lends lent lending
    bring brings brought bringing
    think thinks thought thinking
    teach teaches taught teaching
    tell tells told telling
    say says said saying
    go goes went gone going
    get gets got gotten getting
    give gives gave given giving
    take takes took taken taking
    make makes made making
    meet meets met
    leave leaves left leaving
    lose loses lost losing
    find finds found finding
    feel feels felt feeling
    keep keeps kept keeping
    see sees saw seen seeing
    eat eats ate eaten eating
    drink drinks drank drinking
    drive drives drove driven driving
    write writes wrote written writing
    speak speaks spoke spoken speaking
    break breaks broke broken breaking
    choose chooses chose chosen choosing
    forget forgets forgot forgotten forgetting
    fly flies flew flown flying
    run runs ran running
    win wins won winning
    build builds built
    sleep sleeps slept sleeping
    grow grows grew grown growing
    know knows knew known knowing
"""
# Spelt like a form of some verb, and far more often another word.
_LOOKALIKES = """
    acordo baixa baixo banca bancada banco bata bebe bebida bebidas cara caro carro casa case caso celula colo coma
    comida comidas como conta conto corrida cota dolo entrada entradas entre esta estada estado estados este fecha
    firma firme forca forma jogo lance marca marco meda media medida medidas medio medo morada morro nega nego para
    parada passado pena pinto porta porto quando sala salada sobre sola solo tiro usa vaga vale viva ceiling during
    even evening feed morning seed speed spring string thing wedding
"""
_OTHER_WORDS = frozenset(_LOOKALIKES.split())


def verb_forms(word: str) -> list[str]:
    """Return the other forms of a word that is, or may be, a verb's. Some are not real words, and so match nothing."""
    if word in _OTHER_WORDS:
        return []
    forms = _listed_forms().get(word) or [*_guessed_in_ar(word), *_english(word)]
    return [form for form in forms if form not in _OTHER_WORDS]


@cache
def _listed_forms() -> dict[str, list[str]]:
    extra = {first: rest for first, *rest in map(str.split, _EXTRA_FORMS.strip().splitlines())}
    verbs = [[*_conjugated(verb), *extra.get(verb, ())] for verb in _REGULAR.split()]
    by_form = defaultdict[str, list[str]](list)
    for forms in (*verbs, *map(str.split, _IRREGULAR.splitlines())):
        for form in forms:
            by_form[form] += forms
    return dict(by_form)


def _conjugated(infinitive: str) -> Iterator[str]:
    stem, conjugation = infinitive[:-2], infinitive[-2:]
    before_e = stem
    if conjugation == "ar" and infinitive not in _SOFT_C:
        before_e = stem[:-1] + _BEFORE_E.get(stem[-1], stem[-1])
    return ((before_e if ending[0] == "e" else stem) + ending for ending in _ENDINGS[conjugation].split())


def _guessed_in_ar(word: str) -> Iterator[str]:
    for ending in _ONLY_VERBS_END_IN:
        if word.endswith(ending) and len(stem := word.removesuffix(ending)) >= _SHORTEST_STEM:
            if ending == "ei" and stem.endswith(("qu", "gu")):
                stem = stem[:-1].removesuffix("q") + "c" * stem.endswith("qu")
            yield from _conjugated(f"{stem}ar")


def _english(word: str) -> Iterator[str]:
    if word.endswith(("ed", "ing")):
        stem = word.removesuffix("ed" if word.endswith("d") else "ing")
        if len(stem) < _SHORTEST_STEM:
            return
        bases = [f"{stem}e"] if _doubles_its_end(stem) else [stem, f"{stem}e"]
        bases += [stem[:-1]] * (stem[-1] == stem[-2] and stem[-1] not in "fs") + [f"{stem[:-1]}y"] * (stem[-1] == "i")
    else:
        bases = [word] * (len(word) >= _SHORTEST_STEM and word[-1] not in "aiou")
    for base in bases:
        stem = base + base[-1] if _doubles_its_end(base) else base.removesuffix("e")
        is_y_after_consonant = base.endswith("y") and base[-2] not in "aeiou"
        yield from (base, f"{base}s", f"{stem}ing", f"{base[:-1]}ied" if is_y_after_consonant else f"{stem}ed")


def _doubles_its_end(base: str) -> bool:
    """Tell `plan` and `stop`, of one short syllable, from `rent` and `visit`."""
    vowels = [letter in "aeiou" for letter in base]
    return sum(vowels) == 1 and vowels[-2] and base[-1] not in "wxy"
