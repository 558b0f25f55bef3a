"""The phrases of Portuguese, English and Spanish that end a chat, make a promise, or give a robot away.

Each is a regular expression over folded words with no apostrophes. A comma separates alternatives, as `|` would.
Repeated letters count as one, in the text and here, so `obrigadaaa` is `obrigada`.
"""

WEEKDAYS = """
    ((segunda|terca|quarta|quinta|sexta)( feira)?|sabado|domingo|(mon|tues|wednes|thurs|fri|satur|sun)day|lunes|martes|
    miercoles|jueves|viernes|amanha|tomorrow|manana)
""".strip()
# What needs no answer. A clause closes only if these, with FILLERS and names, make up all of it.
CLOSINGS = f"""
    (ate|nos vemos|te vejo|te espero|see (you|ya|u)|hasta) (on |el |na |no )?{WEEKDAYS},
    (otim[oa]|excelente) (dia|tarde|noite), (o?brigad|obg|obrig|valeu|vlw)[a-z]*, grat[oa], gratidao,
    agradec(o|id[oa]|emos), eu (e )?que agradeco, de nada, por nada, dnd, i?magina, disponha, nao ha de que,
    nao por isso, (a|as) (sua )?(disposicao|ordens?), conte comigo, ok(ay|ey|i|ei|s|is|k)?, k, blz[a-z]*, belez[a-z]+,
    bele, (ta|tah|esta|tudo|td) (bom|bem|certo|ok), ta, tah, tabom, cert(o|inho|issimo), combinad(o|a|os|issimo),
    fech(ado|ou), feito, perfeit[oa], otim[oa], show( de bola)?, top, joia, joinha, legal, massa, bacana,
    maravilh(a|os[oa]), excelente, sensacional, incrivel, demais, dms, suave, dboa, de boa, firmeza, demorou,
    tranquil[oa], tranqui, sem (problemas?|stress|pressa|crise|erro), nao tem problema, entend(i|ido|ida|o),
    compreend(i|o), saquei, ciente, anot(ado|ei), receb(i|ido|ida|idos|emos), confirmad[oa],
    (ja )?(peguei|achei|resolvi), resolvido, deu (tudo )?certo, funcionou, faz sentido, verdade, vdd, pois e, concordo,
    exat(o|amente), isso, isso ai, e isso, ah sim, ai sim, agora sim, ata, que (bom|boa|pena|alivio|lind[oa]|fof[oa]),
    muito bom, boa, bom saber, ainda bem, menos mal, ufa, amei, adorei, gostei, lind[oa], amem, parabens, felicidades,
    gracas a deus, se deus quiser, deus (te |lhe )?(abencoe|pague), com deus, tmj, t?amo junto, e nois, sucesso, saude,
    vou (dormir|deitar|nessa|indo), tchau, xau, flw, falou, fui,
    ate( (mais|logo|breve|la|ja|amanha|depois|a proxima|mais tarde))?, te (vejo|espero),
    (nos|a gente se) (vemos|falamos|ve|fala), estarei (la|ai), abraco?s?, abracao, abs?, bj[a-z]*, beij[a-z]+, att,
    atenciosamente, igualmente, (pra|para|p) (vc|voce|ti|vcs|voces)s? (tambem|tbm?|tmb), tudo de bom, se cuida, (bom|
    boa|bons|otim[oa]|excelente) (fim de semana|final de semana|fds|semana|descanso|trabalho|viagem|sorte|feriado),
    boas (festas|ferias|vendas), feliz (natal|ano novo|aniversario|pascoa|[0-9]+), (durma|dorme|fique|fica) bem,
    melhoras, (o )?prazer( (foi|e) (todo )?meu)?, (fique|fica) a vontade, pode deixar, nao precisa,
    deixa (pra la|quieto), era so isso, ajudou, arrasou, (vc|voce) e (o|a|um|uma) (melhor|anjo|amor),
    (te )?amo( (vc|voce))?, no seu tempo, relaxa, thank(s| you| u)?, thx, tks, tnx, ty, tysm, tyvm, cheers,
    (much )?appreciated?( it| that)?, (you are|youre) welcome, (my |a )?pleasure, any ?time,
    no (problem|problems|worries|probs?|bother|rush|trouble), not a problem, np, nw, yw, al?l? ?right(y)?,
    all (good|set|sorted|done|clear|the best), (sounds|looks) (good|great|perfect|fine|like a plan), great, good, fine,
    cool, nice( one)?, perfect, awesome, amazing, brill(iant)?, lovely, fab(ulous)?, fantastic, wonderful, excellent,
    super, sweet, grand, deal, done, sorted, agreed, confirmed, noted, understood, received, got (it|them|that|you),
    gotcha, roger( that)?, copy that, i (see|understand), makes sense, fair enough, will do, (good|nice) to (know|hear),
    glad (to hear|to help|i could help), happy to help, (that |it )?works( for (me|us))?, suits me,
    (that|it) (worked|helps), love (it|you), true, exactly, never ?mind, nvm, take (care|your time), good ?bye, bye,
    (see|catch) (you|ya|u)( (there|soon|later|around))?, cya, (talk|speak|chat) (to you )?(soon|later), ttyl,
    (good )?night, gn, (you|u) too, same to you, likewise, (kind |best )?regards, best, good luck, best of luck,
    congrats, congratulations, happy (birthday|new year|holidays), merry christmas, safe (travels|trip), sleep well,
    enjoy, x, xo(xo)?, (youre|you are) (a |the )?(star|legend|lifesaver|best), (ill|i will) be there,
    looking forward( to it)?, cant wait, phew, yay, gracias, grax, (te|se|le) (lo )?agradezco, agradecid[oa],
    a (ti|vos|usted), con gusto, no hay (de que|problema|drama), (un )?placer, a la orden, (muy )?amable, vale, dale,
    va, sale, venga, listo, hecho, de acuerdo, perfect[oa], genial, estupendo, fenomenal, barbaro, joya, chevere, guay,
    buenisim[oa], bien, bueno, enterad[oa], recibid[oa], entiendo, que (bueno|bien|lastima),
    no (pasa nada|te preocupes), sin problemas?, quedamos asi, me parece bien, tiene sentido, ah ya,
    hasta (luego|pronto|manana|entonces|la proxima), adios, chao, chau, saludos?, abrazos?, bes(o|os|itos?), cuidate,
    (mucha |buena )?suerte, buen (finde|fin de semana|viaje), que descanses, bendiciones, felicitaciones, enhorabuena,
    feliz (ano|navidad|cumple[a-z]*), (ahi|alli) estare, (sos|eres) (un|una|el|la) (geni[oa]|sol|crack|mejor),
    me (encanta|alegro), (boa|otima|buena|excelente) noticia, (good|great) news, a?(ha|he|hi|ja|je|ji){{2,}}[hj]?,
    (rs)+r?, lol, lmao, xd, (hua|ahu|sh)+[ahsu]+, (ok)+, ok(ey|ie)? dok(ey|ie), marcad[oa], agendad[oa], acertado,
    de acordo, entendido, noticia (boa|otima), nao se preocup[ea], nao esquenta, sem preocupacao, nao foi nada,
    acontece, faz parte, paciencia, fazer o que, pena, descans[ae], aproveit[ae], se divirta, divirta se,
    (ja )?(caiu|chegou|entrou)( (aqui|certinho|sim)), ja (vi|li|caiu|chegou), visto, lido, mandou bem, salvou,
    fico feliz, que (demais|legal|honra|delicia), sem palavras, adoro, curti, serve, bora, partiu,
    tudo (joia|tranquilo|ok|otimo), (pra|para) isso (que )?(estamos|estou) aqui, dont worry( about it)?,
    dont mention it, not at all, no need, relief, shame, too bad, oh well, glad, (its|it has|it) arrived,
    it came through, all received, spot on, smashing, splendid, neat, ace, sick, bet, righto, you bet, well done,
    (couldnt|could not) have done it without (you|u), you rock, means a lot, (thats|that is) (all|everything|it),
    hope (it|that) helps, para nada, para eso (estamos|estoy), te pasaste, (que )?pena, lastima, ni modo,
    ya (lo |la )?(vi|tengo|llego|recibi), ya esta, ya quedo, todo (bien|claro|ok), correcto, exacto, de una, de diez,
    de lujo, orale, padrisimo, bacan, anotad[oa], agendado, no hace falta, descuida, nos (hablamos|escribimos),
    (estamos|seguimos) en contacto, hablamos, lo mismo, me (sirve|viene bien|va bien), uhu+l?, oba, eba, viva, delicia,
    caiu, (fica )?(pra|para) (a )?proxima, (outra|proxima) (vez|hora), (vai|va|fique|fica) com deus,
    (vai|va) (la|tranquil[oa]|com calma),
    (bom|boa) (apetite|aula|prova|festa|show|jogo|passeio|almoco|plantao|recuperacao|domingo|sabado),
    coisa mais (linda|fofa), fof[oa], fofura, gracinha, lindissim[oa], bonit[oa], espetacular, fantastic[oa], perfeicao,
    arrasa, brabo, daora, da hora, maneiro, irado, supimpa, tri, dez, nota (10|dez|mil), topissimo, topzera, saudades?,
    orgulho, sinto muito, meus (pesames|sentimentos), (conta|pode contar) comigo, com carinho, tranquilao, tranks,
    sussa, sossegado, belesma, ja e, e verdade, com certeza vou, nem me fale, tem razao, justo, melhor assim,
    que (otimo|bencao|alegria|sorte|chique), (pode )?fica(r)? tranquil[oa], nem esquenta,
    (ta|esta) (valendo|de bom tamanho), valeu a pena, (te )?adoro, bom (pra|para) (vc|voce|nos),
    boa noite e bom descanso, next time, another time, maybe next time, found (it|them),
    (drive|get home|stay|travel) safe(ly)?, safe (journey|flight), have fun, get well( soon)?, feel better,
    sweet dreams, miss (you|u), proud of (you|u), woo+(hoo)?, hooray, cute, adorable, beautiful, gorgeous,
    (it )?happens, no (biggie|sweat|stress|hurry|issues?|harm done), its a date, sure will, (got|have) everything,
    (thats|that is) (helpful|kind|clear), helpful, kind of you, sorted now, same here, i know right, indeed, i agree,
    fingers crossed, sorry to hear( that)?, later, laters, peace, tranquil[oa], no hay (apuro|prisa|lio|bronca|pedo),
    sin (prisa|apuro|drama), alegria, (otra vez|la proxima)( sera)?, (para|hasta) la proxima, hermos[oa], precios[oa],
    divin[oa], bonit[oa], excelente, increible, espectacular, de pelos, chido, copado, macanudo, regio, disfrut[ae]n?,
    descansa, mejorate, te (quiero|amo|adoro), tqm, cuidese, cuidense, buen (provecho|descanso|trabajo),
    feliz (dia|tarde|noche|viaje|finde), (lind|bonit)[oa] (dia|tarde|noche), tienes razon, asi es, tal cual, ojala,
    lo siento, encantad[oa], (mucho|un) gusto, a la vuelta
"""
# These close whatever follows them in their clause, unless it holds one of REQUESTS.
OPEN_ENDED_CLOSINGS = """
    (o?brigad[a-z]+|obg|valeu|vlw|grat[oa]|agradeco)( [a-z]+)? (pel[oa]s?|por), thank(s| you| u)( [a-z]+){0,2} for,
    gracias( [a-z]+)? por, (foi|fue) (um|un) (prazer|placer), boa sorte, good luck, parabens, congrats, tenha (um|uma),
    have an? (good|great|nice|lovely|wonderful|safe), que (tengas?|te vaya|pases), enjoy (your|the),
    (nice|great|lovely|good) (to meet|meeting|talking|to see|seeing), agradeco( [a-z]+)? (a|o|sua|seu),
    (i )?(really )?appreciate (your|the|you|all), (agradezco|aprecio) (tu|su|la|el), (que )?deus (te|lhe|abencoe),
    (te )?desejo, te deseo, wishing (you|u), hope (you|u) (have|enjoy|feel|get well),
    espero que (goste|de tudo certo|disfrutes)
"""
# Polite offers that ask for nothing, although they read as requests or promises. They take the rest of the sentence.
OFFERS = """
    (qualquer|qq|qlq|qlqr) (coisa|duvida|novidade),
    (se|caso|quando|qdo) (precisar|precise|surgir|aparecer|mudar de ideia), precisando,
    (let me know|lmk|shout|just ask|call me|text me) if (you (need|have|change)|anything|theres anything),
    if (you need|anything (else|comes|changes)), any (other )?questions just, (cualquier|cualquer) (cosa|duda),
    si (necesitas?|surge) algo
"""
# All that may follow an offer, besides FILLERS and CLOSINGS. Anything else may be a request.
CONTACTING = """
    (cham|avis|fal|lig|mand|procur|pergunt|grit|volt|entr|cont|escrev|retorn|precis|llam|escrib|pregunt|busc|
    necesit)[a-z]*, so, pode, me, algo, coisa, alguma, contato, mensagem, msg, toque, alo, novo, outro, ideia, perfil,
    dices, dime, digo, mas, aqui estoy, anything, something, else, more, help, up, other, questions?, your mind, ask,
    call, text, message, shout, let (me|you) know, ill, reach out, get in touch, feel free to, here, changes
"""
FILLERS = """
    a, ah, ahn, oh, aw, opa, oba, eba, nossa, uau, wow, e, o, um, uma, entao, ai, la, viu, ne, ja, que, muit[oa],
    mt[oa]?, muitissimo, mesmo, msm, tudo, td, assim, mais, tambem, tbm?, de novo, novamente, sempre, bem, grande,
    forte, eu, vc, voce, vcs, voces, te, ti, lhe, pra, para, p, mim, meu, minha, de coracao, fico, estou, to, estamos,
    foi, ficou, fica, esta, aqui, amig[oa], querid[oa], amor, amore, mano, cara, irmao, flor, filh[oa], mae, pai, tia,
    gente, chefe, dr, dra, doutora?, sr, sra, senhora?, dona, seu, and, so, very, much, many, lot,
    a (million|bunch|ton), really, again, then, all, at all, that, thats, it, its, is, this, i, im, we, were, you, too,
    as well, anyway, just, well, for now, mate, man, bro, dude, buddy, dear, hun, love, guys, sir, y, un, pues,
    entonces, muy, mucho, muchas, muchisimas, mil, todo, es, eso, tambien, de nuevo, igual, fuerte, che, hermano,
    senora?, ae, eita, hum, hm, uhu+l?, po, poxa, puxa, vixe, ih, por, com, de, da, do, em, no, na, os, as, nos, sua,
    pessoal, galera, flor, linda, parceiro, brother, vizinh[oa], moc[oa], professora?, prof, vida, realmente, super,
    mega, de verdade, de qualquer (forma|jeito|modo), por (hoje|enquanto|ora), ajuda, atencao, carinho, gentileza,
    forca, dica, e voce tambem, the, thats a, an, what a, such a, by me, for me, with( me| us)?, to me, for, of, ever,
    once, mill, loads, heaps, tons, either way, anyways, though, everything, everyone, sounds, looks, absolutely,
    totally, definitely, honestly, um, hm, ha, ooh, babe, pal, folks, maam, uy, ay, ey, vaya, mi, me, lo, el, alla,
    alli, ahi, ya, asi, tan, por mi, de todos modos, de todas (formas|maneras), de verdad, en serio, carino, guap[oa],
    cielo, reina, hij[oa], mama, jefe, compa, don, nenhum, algum, tao, bastante, demais mesmo, gata, gato, bb, bebe,
    mor, mozao, vo, mana, irma, prim[oa], padrinho, madrinha, meu deus, caramba, caraca, ok entao, omg, gosh, god, whoa,
    oh my, totally, pretty, quite, real, darling, sweetie, honey, mum, mom, dad, boss, sis, quedo, queda, fue, estuvo,
    re, requete, dios mio, madre mia, wey, guey, tio, parce, chic[oa]s?, nen[ae]
"""
# These agree. Beside a closing they add nothing; alone they may accept an offer.
AGREEMENTS = (
    "sim, si, yes, yeah, yep, yup, sure( thing)?, claro( que si[m]?)?, com certeza, of course, por supuesto, aham, uhum"
)
GREETINGS = """
    oi+e?, ola, bom dia, boa (tarde|noite), hi, hey, hello, hiya, (good )?(morning|afternoon|evening), hola,
    buen(os|as)?( (dias?|tardes|noches))?
"""
GOOD_NIGHT = "boa noite, buenas noches"
# Made of words that close, but no closing: "tá por aí".
PRESENCE = "(ta|esta|estas|to|estou|estoy|im|i am|were|you|u) (por )?(ai|ahi|aqui|here|there)$"
# These close in reply, but are questions without their mark when they start a conversation.
CHECKING_IN = """
    ^((tudo|td|todo) (bem|bom|certo|ok|bien|joia)|deu (tudo )?certo|chegou|caiu|funcionou|all (good|ok|set))( [a-z]+)?$
"""
# These close in reply to thanks, but deny in reply to a question.
DENIALS = "para nada, not at all, por nada, imagina"
HOW_ARE_YOU = "(tudo|td|todo) (bem|bom|certo|bien|joia)$, (blz|beleza)$"
# "No" closes only as "no, thanks". These two are plain expressions, over the text as it was written.
DECLINING = "((no momento|por enquanto|por ora|agora|por ahora|de momento|por el momento) )?(n[aã]o|no|nope|not now)"
THANKS = "o?brigad|obg|valeu|thank|gracias"
# Words that ask for something, or object. They keep an open-ended phrase from closing its clause.
REQUESTS = """
    mas(?! tarde), porem, so que, por favor, pfv?r?, porfa,
    me (manda|mande|envia|envie|passa|passe|liga|ligue|avisa|avise|diz|diga|fala|confirma|retorna), manda, mande, envia,
    envie, preciso, precisamos, quer(o|ia|emos), gostaria, pode(ria)?, consegue, teria, qual, quais, quanto, qto, onde,
    cade, falta, faltou, aguardo, urgente, errad[oa], nao, but, though, however, please, pls, plz,
    (can|could|would|will) (you|u|we|i), send, need, want, id like, what, where, when, how, which, in advance, still,
    wrong, not, pero, aunque, necesito, quiero, quisiera, puedes?, podrias?, cuando, cuanto, donde, cual,
    (manda|envia|pasa|avisa|llama|di)me, de antemano
"""
# The other side will think it over, so the next move is theirs.
DEFERRALS = """
    (vou|vo|vamos|irei) (pensar|analisar|avaliar|ler|estudar|conversar|dar uma (olhada|pensada|olhadinha|lida)),
    (vou|vo|vamos) (ver|falar|verificar|olhar|confirmar|checar) (c|com|aqui|isso|direitinho|certinho|e),
    (vou|vo|vamos) (ver|verificar|olhar)$, (te|lhe) (aviso|falo|retorno|digo|dou (um )?retorno), entro em contato, (ill|
    i will|we will|well|let me) (think|talk|discuss|check|have a (look|think)|take a look|let (you|u) know|get back),
    ill (keep you posted|be in touch), (lo )?(voy|vamos) a (pensar|hablar|consultar|revisar|mirar)(lo)?,
    lo (pienso|hablo|consulto|miro|reviso), te (aviso|digo|cuento|confirmo),
    (vou|vo|vamos) (pesquisar|decidir|considerar|dar uma [a-z]+ada|me organizar|aguardar mais),
    (volto|voltamos) a (falar|te procurar), (depois|dps) (eu )?(vejo|olho|leio), (ill|i will|we will|well|
    let me) (have a (chat|word|read)|sleep on it|speak|look|read|review|consider|come back|run it),
    (need|have) to think, (dejame|tengo que) pensarlo, (voy|vamos) a (verlo|pensarlo|analizarlo|leerlo)
"""
# What is said of waiting for something that was promised.
AWAITING = """
    (no )?aguard(o|ando|arei)( (o |seu |o seu )?retorno)?, (vou )?(aguardar|esperar), (te )?espero, esperando,
    (me )?(avisa|avise)( sim)?, (ill )?wait, let me know, keep me posted,
    (quedo|estare) (atent[oa]|pendiente|a la espera), avisame, por favor, please, porfa,
    (vou )?fic(ar|o) (esperando|aguardando|no aguardo), waiting, (ill|will) (be waiting|wait to hear), when you can,
    whenever, quando (puder|der), cuando puedas, espero tu respuesta, (to|estou) (te )?esperando
"""

_PT_I_DO = """
    (mando|envio|passo|retorno|aviso|ligo|falo|respondo|confirmo|verifico|vejo|olho|resolvo|providencio|corrijo|ajusto|
    arrumo|faco|pago|transfiro|devolvo|encaminho|pergunto|checo|consulto|chamo|digo|informo|levo|trago|deixo|entrego|
    preparo|agendo|marco|procuro|cobro|atualizo|explico|conto|dou)
""".strip()
_ES_I_DO = """
    (mando|envio|paso|aviso|llamo|marco|digo|cuento|confirmo|reviso|miro|consulto|averiguo|pregunto|escribo|respondo|
    contesto|hablo|traigo|dejo|arreglo|hago|pago|llevo|devuelvo|checo|chequeo|comento|preparo|busco|informo)
""".strip()
_SOON = """
    (ja|jaja|amanha|depois|dps|logo|hoje|hj|mais tarde|daqui a pouco|em breve|esta (tarde|noche)|al rato|al ratito|
    em seguida|a (tarde|noite)|segunda|terca|quarta|quinta|sexta|semana que vem|ya|ahora|ahorita|luego|manana|hoy|
    despues|mas tarde|enseguida|en un rato)
""".strip()
PROMISES = f"""
    (vou|vo|vamos|irei|iremos) (te |lhe |me |la |ja |so )?(?!(dormir|deitar|almocar|jantar|viajar|estar|ficar|precisar|
    querer|adorar|amar|chegar|atrasar|sair|ser|ter|poder|aguardar|esperar|descansar|marcar assim)( |$))[a-z]*(ar|er|ir|
    or), (vou|vo) (ve|manda|pergunta|fala|olha|liga|envia|verifica|atras), (te|lhe) (?!vejo){_PT_I_DO},
    {_SOON} (eu |mesmo |cedo )?(?!conto ){_PT_I_DO},
    (?!pago|conto|marco|passo|vejo|olho|faco|dou|digo|falo|levo|cobro|deixo){_PT_I_DO},
    {_PT_I_DO} (ja|sim|{_SOON}|ate|ainda|assim que|em breve|em [0-9]+|pra (vc|voce)),
    (eu|e) (verifico|vejo|resolvo|providencio|retorno|aviso|mando|envio|confirmo), ^(verifico|providencio|vejo isso),
    [a-z]{{3,}}(arei|erei|irei|aremos)(?<!estarei)(?<!aguardarei)(?<!parei), farei, deixa (eu|comigo|que eu), deixe me,
    xo ver, (to|tou|estou|estamos) (vendo|verificando|providenciando|resolvendo|checando|olhando|buscando|preparando),
    (so )?(um|1) (minut[a-z]+|min|moment[a-z]+|instant[a-z]+|segund(o|inho))$, pera( ?ai)?, fico (te )?devendo,
    fiquei de, me da (uns|um|[0-9]+) [a-z0-9 ]*(min[a-z]*|dias?), (te )?mantenho (vc |voce )?informad[oa],
    entro em contato, ja volto, (ill|i will|we will|i shall|im going to|i am going to|were going to|gonna) (?!(be (in|
    at|there|late|here|away|out|home)|see (you|u|ya)|need|have to|wait|miss|take it|pass)( |$))[a-z]+, ill be in touch,
    ^will (?!(you|u|it|that|the|he|she|they|we|i|be|this|there) )[a-z]+(?<!do), (let me|lemme) (?!know)[a-z]+,
    (get|getting|come) back to (you|u), call (you|u) (back|later|in|tomorrow|tonight), ^(im |i am )?on it,
    leave it with me, (looking into|working on) (it|this|that), ^(im )?checking( now| with|$),
    (one|1|a|two) (sec|secs|second|moment|min|minute)$, give me (a|an|[0-9]+|until|till), bear with me, hold on,
    hang on, brb, sending [a-z ]*(shortly|soon|later|tonight|tomorrow), (voy|vamos) a (?!(dormir|estar|necesitar|llegar|
    salir|comer|ser|tener|esperar)( |$))[a-z]*(ar|er|ir)(l[oae]s?|te|me|telo)?, (te|le|se|lo|la) (l[oa]s? )?{_ES_I_DO},
    {_SOON} (mismo )?(l[oa]s? )?{_ES_I_DO},
    (enviar|mandar|avisar|llamar|revisar|preguntar|confirmar|pasar|consultar|mirar|escribir|dir|har)e(mos)?,
    (dejame|deja que|permiteme) [a-z]+, dame (un|unos|[0-9]+) [a-z]+, un (momento|momentito|segundo|minuto)$,
    me (encargo|ocupo|fijo), (lo )?estoy (viendo|revisando|mirando|averiguando),
    (ate|until|by|para el|antes del?) [a-z0-9 ]{{0,20}}(na sua mao|com (vc|voce)|tienes),
    (youll|you will) (have|get|hear), (vc|voce) (recebe|vai receber), {_SOON} (te )?(l[oa]s? )(tienes|tendras),
    i owe (you|u), te (l[oa] )?debo,
    (ring|text|message|email|update|ping) (you|u) (back|after|later|soon|when|once|tomorrow),
    ^(im |i am |just )?(chasing|sorting|finding out|asking|calling them), (need|have) to (check|ask|confirm|find out),
    (preciso|tenho que) (ver|verificar|confirmar|consultar|perguntar|checar),
    tengo que (ver|consultar|preguntar|revisar|confirmar)(lo)?,
    (levo|pago|passo|faco|vejo|olho|deixo) (n[oa] (sabado|domingo|{_SOON})|(no )?dia [0-9]+|quando), me da ate,
    dame hasta, will do (when|once|after|later|tonight|tomorrow|it|that|in|by), (doing|sending|paying|finishing|
    bringing|dropping) (it|them|that|this)( [a-z]+)? (now|later|today|tonight|tomorrow),
    (to|estou) (terminando|finalizando|fazendo|indo buscar), estoy (terminando|preparando)
"""
# Before a promise's words, these make a denial or a noun of them: "não vou ver", "o retorno".
NOT_PROMISING = "nao, n, nunca, no, not, never, o, um, seu, meu, do, de, pelo, sem, el, un, tu, su, del"
# A promise may end with one of these and a question mark.
TAG_QUESTIONS = """
    ta( bom| bem| certo)?, ok(ay)?, blz, beleza, pode ser, tudo bem, certo, combinado, viu, al?l? ?right, vale, si, va,
    dale, te parece
"""
# After a promise, these say that it was kept.
DELIVERIES = """
    segue[m]?, pronto, prontinho, (ta|esta) (ai|aqui), aqui (esta|vai), enviei, mandei, enviado, falei, vi, verifiquei,
    confirmei, consegui, resolvido, feito, disse, sim, tem, aceita, pode, here, heres, sent, done, checked, said, says,
    yes, attached, sorted, si, listo, aqui tienes, ahi va, dice, dijo, https?,
    [0-9]+(?! (h|horas?|hours?|min[a-z]*|dias?|days?))
"""
# The owner offers to do something, so that even `ok` asks for it.
PROPOSALS = """
    quer(es)? que, quer [a-z]+r, posso, podemos, (te|lhe) (mando|envio|ligo|passo), mando, reservo, marco, agendo,
    shall (i|we), should i, (can|may) i, want (me|to), would you like, quieres?, queres, puedo, te (reservo|llamo|paso)
"""

# Any one of these marks a robot.
ROBOTS = """
    nao (responda|e (necessario|preciso) responder), (esta|essa) e uma (mensagem|resposta) automatica,
    ^(mensagem|resposta) automatica, (sou|aqui e) (a|o) [a-z ]{0,20}(assistente|atendente) (virtual|digital),
    (seu|o) codigo( [a-z]+){0,5} [0-9]{3,}, [0-9]{3,} e (o )?seu codigo, nao (o )?compartilhe,
    (digite|responda|envie|tecle)( com)? ([0-9]|sair|parar|pare|cancelar|menu|o numero da opcao),
    (escolha|selecione|digite) uma (das )?opc[a-z]+, para (nao|deixar de|parar de) receber, agradece (o )?seu contato,
    (nosso|fora do) horario de atendimento, nao estamos disponiveis,
    (seu|numero de) protocolo( de atendimento)? (e )?[0-9]+, (atendimento|chamado) (foi |sera )?(encerrado|finalizado),
    avalie (o )?(nosso|seu) atendimento, (peca|compre|garanta|assine) (ja|agora|o seu), do not reply,
    dont reply to this, this is an automat(ed|ic), ^auto(mated|matic)? ?(reply|message|response), virtual assistant,
    your( [a-z]+){0,3} (code|otp|passcode|pin) (is )?[0-9]{3,}, [0-9]{3,} is your, do not share,
    (reply|text|press|type)( with)? ([0-9]|stop|menu), to (unsubscribe|opt out), thank(s| you) for contacting,
    our (business|opening|office) hours, (shop|order|buy) now, no respond(a|as|er) (a )?este,
    (este es un|^) ?mensaje automatico, soy (el|la|tu) asistente virtual, (tu|su) codigo( [a-z]+){0,5} [0-9]{3,},
    no (lo )?compartas?, (responde|responda|escribe|marca|marque) ([0-9]|baja|stop|menu),
    para (dejar de recibir|darte de baja), gracias por (comunicarte|comunicarse|contactarnos|contactar a),
    nuestro horario de atencion, (compra|pide) (ya|ahora),
    (compra|pagamento|pix|transacao) [a-z0-9 ]{0,40}cartao (de )?final, caso ja tenha (pago|efetuado),
    fora do expediente, retornaremos (assim|em breve|o|seu|sua), responderemos (assim|em breve|o mais),
    em breve (um|nossa|nossos) (de nossos )?(atendente|consultor|equipe)[a-z]*,
    (responda|digite|reply|text|responde) (com )?[a-z]{1,4} (para|to) (confirmar|confirm|cancelar|cancel),
    out of (the )?office, card ending, we (will|ll)? ?(get back to you|respond|reply) (as soon|shortly|within),
    were currently (closed|unavailable|away), tarjeta (terminada|que termina), le recordamos (su|que),
    (te|le) responderemos, fuera de(l| nuestro)? horario, si ya (realizo|realizaste|pago)
"""
# Two of these mark one, if it does not speak as a person does.
ADVERTISING = """
    promo[a-z]*, ofertas (da|de|do), cupo[mn], coupon, [0-9]+ de (desconto|descuento), lembrete, reminder, recordatorio,
    evite, pelo app, [0-9]+ off, sale, liquidacao, rebajas, frete gratis, envio gratis, free (shipping|delivery),
    so hoje, solo (por )?hoy, today only, imperdivel, aproveite, aprovecha, confira, clique, acesse, click, haz clic,
    saiba mais, acompanhe, rastreie, track, https?, (prezad[oa]|estimad[oa]|car[oa])( a)? cliente, dear customer,
    (seu|sua|tu|su) (pedido|encomenda|fatura|factura|paquete|compra), your (order|parcel|package|bill|statement),
    saiu para entrega, out for delivery, (foi|ha sido) (aprovad|enviad|entregu|entregad|confirmad)[a-z],
    has (been )?shipped, [a-z]+ informa, contrate, assine, baixe, download the app, descarga la app, cadastre se,
    sign up, inscreva se, ultimas (unidades|vagas), limited time, por tempo limitado, exclusiv[oae], black friday,
    cashback
"""
FIRST_PERSON = """
    eu, vi, meu, minha, me, quero, queria, tenho, recebi, olha, achei, i, im, ive, my, saw, look, yo, mi, quiero, tengo,
    mira
"""
# A person who asks about a robot's message may repeat its words.
RETELLING = "recebi, chegou, i got, i received, recibi, me llego"
COMPLAINTS = (
    "nao (funcion|abr|deu|cheg|consig)[a-z]*, (doesnt|didnt|does not|not|stopped) work(ing)?, no (funciona|sirve|abre)"
)
