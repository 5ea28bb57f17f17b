COPY (
    SELECT leaf.key, sum(leaf.amount)
    FROM (
        SELECT child.child.child.child.child.child.child AS leaf
        FROM read_ndjson(getenv('INPUT') || '/*', columns = {
            'child': repeat('STRUCT(child ', 6) || 'STRUCT(key VARCHAR, amount BIGINT)' || repeat(')', 6)})
    )
    GROUP BY ALL
) TO 'result' (FORMAT csv, DELIMITER '\t', HEADER false);
