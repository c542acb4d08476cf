-- The benchmark's tables with text join keys and numeric measures.

CREATE SCHEMA typed;
CREATE TABLE typed.customer AS
SELECT 'C' || c_custkey AS c_custkey, c_city, c_nation, c_region, c_mktsegment FROM customer;
CREATE TABLE typed.supplier AS
SELECT 'S' || s_suppkey AS s_suppkey, s_city, s_nation, s_region FROM supplier;
CREATE TABLE typed.part AS
SELECT 'P' || p_partkey AS p_partkey, p_mfgr, p_category, p_brand FROM part;
CREATE TABLE typed.lineorder AS
SELECT lo_orderkey, 'C' || lo_custkey AS lo_custkey, 'P' || lo_partkey AS lo_partkey,
       'S' || lo_suppkey AS lo_suppkey, lo_orderdate, lo_orderpriority, lo_quantity,
       (lo_extendedprice * 0.01)::numeric(12, 2) AS lo_extendedprice, lo_discount,
       (lo_revenue * 0.01)::numeric(12, 2) AS lo_revenue,
       (lo_supplycost * 0.01)::numeric(12, 2) AS lo_supplycost, lo_shipmode
FROM lineorder;

VACUUM (FREEZE, ANALYZE) typed.customer, typed.supplier, typed.part, typed.lineorder;
