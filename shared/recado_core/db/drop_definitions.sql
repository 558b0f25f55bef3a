-- Drop all that sql/ defines, so that migrations can change tables freely and no old rule outlives its file.
DO $$
DECLARE
    statement text;
BEGIN
    FOREACH statement IN ARRAY ARRAY(
        SELECT format('DROP VIEW IF EXISTS %s CASCADE', oid::regclass) FROM pg_class
        WHERE relkind = 'v' AND relnamespace IN ('public'::regnamespace, 'agent'::regnamespace)
        UNION ALL
        -- Triggers go with their functions. A function that a column or an index calls must stay.
        SELECT format('DROP FUNCTION IF EXISTS %s CASCADE', oid::regprocedure) FROM pg_proc
        WHERE pronamespace IN ('public'::regnamespace, 'agent'::regnamespace) AND NOT EXISTS (
            SELECT FROM pg_depend
            WHERE (refclassid, refobjid) = ('pg_proc'::regclass, pg_proc.oid)
                AND classid NOT IN ('pg_proc'::regclass, 'pg_rewrite'::regclass, 'pg_trigger'::regclass)
        )
    ) LOOP
        EXECUTE statement;
    END LOOP;
END $$;

REVOKE ALL ON ALL TABLES IN SCHEMA public FROM recado_ingest, recado_worker, recado_mcp, recado_guard;
REVOKE ALL ON ALL SEQUENCES IN SCHEMA public FROM recado_ingest, recado_worker, recado_mcp, recado_guard;
