-- The fact table with its rows in no order.

CREATE SCHEMA shuffled;
CREATE TABLE shuffled.lineorder AS
SELECT * FROM lineorder ORDER BY hashint8(lo_orderkey * 8 + lo_linenumber);

VACUUM (FREEZE, ANALYZE) shuffled.lineorder;
