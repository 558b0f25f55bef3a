-- Gives stored messages the terms of their mentions and links, as recado_core.search.terms does for new ones.
UPDATE message SET terms = terms || array_to_tsvector(ARRAY(
    SELECT DISTINCT '@' || found[1]
    FROM regexp_matches(text, '(?<!\w)@[^\s@]{1,130}', 'g') AS written,
        regexp_matches(folded(written[1]), '(?<!\w)@\u2068?([0-9]{6,20}|[a-z]{1,64})', 'g') AS found
))
WHERE text ~ '(?<!\w)@';

UPDATE message SET terms = terms || '_link'
WHERE text ~ '[.:][\w/]'
    AND regexp_replace(text, '(?<=\w)@[\w.-]+', '', 'g') ~* 'https?://\S|\ywww\.\w|\w\.((com|net|org|br)\y|[a-z]{2,3}/)';

CREATE INDEX message_by_chat_and_kind ON message (chat_id, kind, at, id) WHERE kind <> 'text';
