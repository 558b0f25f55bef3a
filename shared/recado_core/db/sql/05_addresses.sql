-- The syntax of addresses (JIDs), as recado_core.identifiers has it. The planner inlines these, so indexes still match.

CREATE FUNCTION user_of(jid text) RETURNS text IMMUTABLE PARALLEL SAFE RETURN split_part(jid, '@', 1);
CREATE FUNCTION phone_jid(digits text) RETURNS text IMMUTABLE PARALLEL SAFE RETURN digits || '@s.whatsapp.net';
CREATE FUNCTION lid_jid(digits text) RETURNS text IMMUTABLE PARALLEL SAFE RETURN digits || '@lid';
CREATE FUNCTION is_phone(jid text) RETURNS boolean IMMUTABLE PARALLEL SAFE RETURN jid LIKE '%@s.whatsapp.net';
CREATE FUNCTION is_lid(jid text) RETURNS boolean IMMUTABLE PARALLEL SAFE RETURN jid LIKE '%@lid';
CREATE FUNCTION is_group(jid text) RETURNS boolean IMMUTABLE PARALLEL SAFE RETURN jid LIKE '%@g.us';
CREATE FUNCTION is_placeholder(jid text) RETURNS boolean IMMUTABLE PARALLEL SAFE RETURN jid LIKE '%@export';

-- WhatsApp's own account, and Meta's assistants.
CREATE FUNCTION is_official(jid text) RETURNS boolean IMMUTABLE PARALLEL SAFE
RETURN jid IN ('0@s.whatsapp.net', '13135550002@s.whatsapp.net') OR jid LIKE '%@bot';

GRANT EXECUTE ON FUNCTION user_of, phone_jid, lid_jid, is_phone, is_lid, is_group, is_placeholder, is_official TO PUBLIC;
