-- What an agent can see of a document's pages.

CREATE VIEW agent.page_image AS
SELECT message_id, page, jpeg FROM public.page_image JOIN agent.media USING (sha256);

-- Have a scanned page drawn, unless it has been.
CREATE FUNCTION agent.ask_for_page(number bigint, wanted int) RETURNS void SECURITY DEFINER SET search_path = public
BEGIN ATOMIC
    SELECT enqueue('render', encode(sha256, 'hex') || ':' || wanted, 0, number) FROM agent.media
    WHERE message_id = number AND wanted = ANY (scanned_pages)
        AND NOT EXISTS (SELECT FROM page_image WHERE (page_image.sha256, page) = (media.sha256, wanted));
END;

GRANT EXECUTE ON FUNCTION agent.ask_for_page TO recado_mcp;
