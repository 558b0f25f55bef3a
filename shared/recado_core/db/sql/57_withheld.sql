-- Cursors and webhooks pass over the messages of a withheld chat, so these are offered again once it is released.
CREATE FUNCTION announce_released(chats int[], after_change bigint) RETURNS void SECURITY DEFINER SET search_path = public
BEGIN ATOMIC
    SELECT pg_advisory_xact_lock(hashtext('archive'));
    UPDATE message SET change = nextval('change_number')
    WHERE chat_id = ANY (chats) AND at > now() - interval '7 days' AND change + 0 > after_change;
END;

GRANT SELECT ON withheld_chat TO recado_guard;
GRANT EXECUTE ON FUNCTION announce_released TO recado_guard;
