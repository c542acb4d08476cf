\pset format unaligned
\pset tuples_only on
CALL start_over();
CREATE FUNCTION outcome(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    detail text;
BEGIN
    PERFORM cubeext.execute(statement);
    RAISE '%', (SELECT regexp_replace(regexp_replace(cubeext.definition(cube), '\s+', ' ', 'g'), '(sales|dimensions)\.', '', 'g') FROM cubeext.cubes);
EXCEPTION WHEN others THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    RETURN CASE WHEN sqlstate <> 'P0001' THEN sqlstate || ' ' ELSE '' END || sqlerrm || rtrim(' ' || detail);
END $$;

-- Names and strings are spelled as anywhere in SQL.
SELECT outcome($$CREATE CUBE U&"\0063" FROM sales DIMENSIONS (qty) CUBOID (U&"!0071ty" UESCAPE '!')
                 SEGMENT BY U&"i\0064" EVERY U&'\003100' WITH (cuboids = U&'\0061ll')$$);
SELECT outcome('CREATE CUBE trial.select FROM sales AS dimensions ("from") DIMENSIONS (qty) SEGMENT BY dimensions.from');
SELECT outcome(E';create/*a/*b*/c*/cube--x\r\nC\r\nfrom Sales\r\ndimensions(QTY--y\r\n);;--z');
SELECT cubeext.execute($$DROP CUBE U&"\00"$$);

-- Invisible characters.
SELECT getdatabaseencoding() = 'UTF8' AS unicode, true AS mark_skipped, true AS space_named \gset
\if :unicode
SELECT outcome(chr(65279) || 'CREATE CUBE c FROM sales DIMENSIONS (qty)') LIKE 'CREATE CUBE c %' AS mark_skipped,
       outcome('CREATE CUBE c FROM sales DIMENSIONS' || chr(160) || '(qty)') LIKE '42601 %U+00A0%' AS space_named \gset
\endif
\echo :mark_skipped :space_named

-- A star is no expression.
CREATE CUBE c FROM sales DIMENSIONS (qty) SEGMENT BY id;
SELECT outcome(format('REFRESH CUBE c FROM (%s) TO (1)', bound)) FROM unnest('{*, sales.*, (sales).*}'::text[]) bound;
DROP CUBE c;

-- What would keep the server's scanner or analysis busy for minutes.
SELECT outcome(repeat('/*', 2000));
SELECT outcome('CREATE CUBE c FROM sales' || repeat(', cust', 2000) || ' DIMENSIONS (qty)');
