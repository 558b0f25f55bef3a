"""The calls that the reading benchmark makes."""

from tests.bench import corpus


def scopes_of(size):
    """For scoped tokens. Both hold the largest chat, a small group and a small chat."""
    jids = [jid for jid, _ in corpus.chats_of(size)]
    few = [jids[0], jids[-9], jids[-1]]
    return {"3-chats": few, "100-chats": few + jids[10::20][:97]}


def reads(size, rng):
    """Everyday calls, each with other arguments."""
    chats = corpus.chats_of(size)
    jid, name = chats[int(len(chats) * rng.random() ** 3)]
    return {
        "list_chats": ("list_chats", {}),
        "list_chats, by name": ("list_chats", {"query": name}),
        "chat_info": ("chat_info", {"chat": name}),
        "chat_info, a group": ("chat_info", {"chat": rng.choice(chats[1::10])[1]}),
        "a poll's tally": ("search_messages", {"chat": rng.choice(chats[1::10])[0], "kind": "poll"}),
        "read_messages, all chats": ("read_messages", {}),
        "read_messages, by name": ("read_messages", {"chat": name}),
        "read_messages, from a date": ("read_messages", {"chat": jid, "after": f"{rng.randrange(1, 1000)}d"}),
        "read_messages, around": ("read_messages", {"around": rng.randrange(1, size)}),
        "last_interaction": ("last_interaction", {"chat": name}),
        "list_follow_ups": ("list_follow_ups", {"who": rng.choice(["waiting_for_me", "gone_quiet", "i_promised"])}),
        "briefing": ("briefing", {}),
        "catch_up": ("catch_up", {"since": f"{rng.randrange(7, 30)}d"}),
        "bridge_status": ("bridge_status", {}),
    }


def hard_cases(size):
    """Each with how many pages to follow."""
    (_, largest), (smallest, _) = corpus.chats_of(size)[0], corpus.chats_of(size)[-1]
    searches = {
        "the commonest word": {"query": "de"},
        "common words that are never together": {"query": "contrato pdf que"},
        "eight common words, seldom together": {"query": "de a o que e do em da"},
        "a phrase of the commonest words": {"query": '"de que de a"'},
        "the commonest word, six times in a row": {"query": '"de de de de de de"'},
        "a common word, twice in a row and more": {"query": '"para para para para"'},
        "a word that is nowhere": {"query": "xilofonezinho"},
        "a misspelt word": {"query": "trabalo"},
        "a slip away from the commonest words": {"query": "qiue"},
        "three misspelt words": {"query": "trabalo govrno pesoas"},
        "a common word, in a kind that lacks it": {"query": "de", "kind": "sticker"},
        "a common word, in a rare kind": {"query": "que", "kind": "location"},
        "the same, in the largest chat": {"query": "que", "kind": "location", "chat": largest},
        "a common word, in a small chat": {"query": "de", "chat": smallest},
        "a rare word, in the largest chat": {"query": "calhas", "chat": largest},
        "a middling word, by the busiest sender": {"query": "orçamento", "sender": largest},
        "no hit, by that sender, in one kind": {"query": "xilofonezinho", "sender": largest, "kind": "voice"},
        "a middling word, by the owner": {"query": "orçamento", "sender": "me"},
        "a common word, two years back": {"query": "de", "before": "2y"},
        "a common verb, in all its forms": {"query": "fazer"},
        "a short prefix": {"query": "co*"},
        "a common word, without a commoner one": {"query": "casa -de"},
        "mentions of the owner": {"mentions_me": True},
        "no query: one sender's documents": {"sender": largest, "kind": "document"},
        "no query: links in direct chats": {"kind": "link", "chats": "direct"},
        "no query: groups": {"chats": "groups"},
    }
    return {name: ("search_messages", arguments, 1) for name, arguments in searches.items()} | {
        "search, 100 pages deep": ("search_messages", {"query": "casa"}, 100),
        "search, 200 hits a page": ("search_messages", {"query": "orçamento", "limit": 200}, 5),
        "the largest chat, 100 pages deep": ("read_messages", {"chat": largest, "limit": 200}, 100),
        "all chats, from the very start": ("read_messages", {"after": "10y"}, 5),
        "every chat, 200 a page": ("list_chats", {"limit": 200}, 10),
        "the largest group's members": ("chat_info", {"chat": corpus.chats_of(size)[1][0]}, 3),
        "follow-ups of ten years": ("list_follow_ups", {"who": "waiting_for_me", "days": 3650, "limit": 200}, 5),
        "a briefing of a month": ("briefing", {"since": "30d"}, 1),
        "catch_up from the very start": ("catch_up", {"since": "10y"}, 20),
        "bridge_status": ("bridge_status", {}, 1),
    }
