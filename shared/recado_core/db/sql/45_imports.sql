-- Recording what an import changes in rows that were there before it.

-- The import that this transaction writes for, or null.
CREATE FUNCTION current_import() RETURNS int STABLE
RETURN nullif(current_setting('recado.import', true), '')::int;

CREATE FUNCTION pick_columns(whole jsonb, columns text) RETURNS jsonb IMMUTABLE
RETURN (SELECT jsonb_object_agg(name, whole -> name) FROM string_to_table(columns, ',') name);

GRANT EXECUTE ON FUNCTION current_import, pick_columns TO PUBLIC;

-- Each argument lists columns that are put back together, and only while none of them has changed again.
CREATE FUNCTION record_import_change() RETURNS trigger LANGUAGE plpgsql SET search_path = public AS $$
DECLARE
    old_row jsonb := to_jsonb(OLD);
    new_row jsonb := to_jsonb(NEW);
BEGIN
    INSERT INTO import_change (import_id, table_name, columns, message_id, chat_id, sha256, before, after_digest)
    SELECT current_import(), TG_TABLE_NAME, listed,
        (new_row ->> CASE TG_TABLE_NAME WHEN 'message' THEN 'id' ELSE 'message_id' END)::bigint,
        CASE TG_TABLE_NAME WHEN 'chat' THEN (new_row ->> 'id')::int END,
        CASE TG_TABLE_NAME WHEN 'file' THEN (new_row ->> 'sha256')::bytea END,
        old_values, md5(new_values::text)
    FROM unnest(TG_ARGV) listed, pick_columns(old_row, listed) old_values, pick_columns(new_row, listed) new_values
    WHERE old_values <> new_values
    ON CONFLICT ON CONSTRAINT import_change_identity DO UPDATE SET after_digest = excluded.after_digest;
    RETURN NULL;
END $$;

CREATE TRIGGER record_import_change AFTER UPDATE OF kind, text, quote_text, edited_at ON message FOR EACH ROW
WHEN (current_import() <> coalesce(OLD.import_id, 0) AND NEW.deleted_at IS NULL AND NEW.kind <> 'disappeared')
EXECUTE FUNCTION record_import_change(
    'kind,text,detail,mentions,forwarded,edited_at,edit_unreadable', 'quote_text,quote_id'
);
CREATE TRIGGER record_import_change AFTER UPDATE ON attachment FOR EACH ROW
WHEN (current_import() <> coalesce(OLD.import_id, 0))
EXECUTE FUNCTION record_import_change('sha256,claimed_sha256,size', 'enc_sha256,media_key,direct_path', 'state');
CREATE TRIGGER record_import_change AFTER UPDATE ON file FOR EACH ROW
WHEN (current_import() <> coalesce(OLD.import_id, 0))
EXECUTE FUNCTION record_import_change('on_disk', 'outcome,text,raw_text,language,engine,model');
CREATE TRIGGER record_import_change
AFTER UPDATE OF saved_name, business_name, chosen_name, timer, description, members_at, archived, pinned, muted_until
ON chat FOR EACH ROW
WHEN (current_import() IS NOT NULL)
EXECUTE FUNCTION record_import_change(
    'saved_name', 'business_name', 'chosen_name,chosen_at', 'timer,timer_set_at', 'description,described_at',
    'members_at', 'archived,archived_at', 'pinned,pinned_at', 'muted_until,muted_at'
);

-- A message that was deleted or has disappeared leaves no earlier text behind, and no copy that a reply once had.
CREATE FUNCTION drop_import_changes() RETURNS trigger LANGUAGE plpgsql SET search_path = public AS $$
BEGIN
    DELETE FROM import_change
    WHERE message_id = NEW.id OR (columns = 'quote_text,quote_id' AND before ->> 'quote_id' = NEW.wa_id);
    RETURN NULL;
END $$;
CREATE TRIGGER drop_import_changes AFTER UPDATE OF deleted_at, kind ON message FOR EACH ROW
WHEN (NEW.deleted_at IS NOT NULL OR NEW.kind = 'disappeared') EXECUTE FUNCTION drop_import_changes();

GRANT SELECT, INSERT, UPDATE, DELETE ON import_run, import_change TO recado_ingest, recado_worker;
