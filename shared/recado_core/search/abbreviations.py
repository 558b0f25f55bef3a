"""How words are shortened in chats, in Portuguese, Spanish and English."""

from collections import defaultdict

# Each entry is a word or an expression, folded, and then its short forms.
_ENTRIES = """
    abraco: abs abc; agencia: ag; agora: agr; alguem: algm; amanha: amn amnh; amigo: amg; amiga: amg;
    aniversario: niver aniv; apartamento: apto apt ap ape; aqui: aki; avenida: av; banheiro: wc bwc banh;
    beijo: bj bjo; beleza: blz; cade: kd; celular: cel; certeza: ctz; comigo: cmg;
    condominio: cond condo; contigo: ctg; contato: ctt; depois: dps; desculpa: dsclp;
    dinheiro: din dindin; documento: doc docto; dormitorio: dorm; doutor: dr; doutora: dra; edificio: edif;
    faculdade: facul; falou: flw; fevereiro: fev; financiamento: financ; gente: gnt; hoje: hj;
    hora: hr; imobiliaria: imob; informacao: info; mensagem: msg; mesmo: msm; minuto: min; muito: mt mto;
    muita: mt mta; nada: nd; ninguem: ngm; numero: nro; obrigado: obg obgd brigado; obrigada: obg obgd brigada;
    observacao: obs; orcamento: orc; pagamento: pgto pagto pgt; pago: pg; para: pra; porque: pq; professor: prof;
    professora: prof profa; proximo: prox; proxima: prox; qualquer: qq qlq qlqr; quando: qdo qnd qndo qd;
    quanto: qto qnto qnt; quantidade: qtd qtde; quarto: qto qrt; que: q; quem: qm; referencia: ref;
    refrigerante: refri; senhor: sr; senhora: sra; tambem: tb tbm tmb; telefone: tel fone; trabalho: trab;
    transferencia: transf; tudo: td; valeu: vlw; valor: vlr; vencimento: venc vcto; verdade: vdd; voce: vc;
    voces: vcs; apartamentos: aps; beijos: bjs; whatsapp: zap wpp whats;
    de novo: dnv; fim de semana: fds; final de semana: fds; o que: oq; por favor: pf pfv pfvr porfa; por que: pq;

    departamento: depto dpto; habitacion: hab; tambien: tb tmb; gracias: grax; ustedes: uds; usted: ud;
    cumpleanos: cumple; mensaje: msj; fin de semana: finde;

    address: addr; apartment: apt; appointment: appt; because: bc cuz; bedroom: bdrm; birthday: bday; meeting: mtg;
    message: msg; people: ppl; picture: pic; please: pls plz; thanks: thx; tomorrow: tmrw tmr; tonight: tonite;
    weekend: wknd; document: doc; information: info; by the way: btw; as soon as possible: asap
"""


def _read_entries() -> dict[str, list[str]]:
    others = defaultdict[str, list[str]](list)
    for entry in _ENTRIES.split(";"):
        full, _, short_forms = entry.strip().partition(":")
        forms = [full, *short_forms.split()]
        for form in forms:
            others[form] += [other for other in forms if other != form]
    return dict(others)


ABBREVIATIONS = _read_entries()  # from each form to the others
EXPRESSIONS = {tuple(full.split()): short_forms for full, short_forms in ABBREVIATIONS.items() if " " in full}
