-- Grants on whole schemas, which come last.

GRANT SELECT ON ALL TABLES IN SCHEMA agent TO recado_mcp, recado_guard;

-- The console acts for the owner, and backs up and restores all of it.
GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO recado_console;
GRANT ALL ON ALL TABLES IN SCHEMA public TO recado_console;
REVOKE INSERT, UPDATE, DELETE, TRUNCATE ON migration FROM recado_console;

-- A restore stages a backup's rows here, for the length of its transaction.
CREATE SCHEMA IF NOT EXISTS staging;
GRANT ALL ON SCHEMA staging TO recado_console;
