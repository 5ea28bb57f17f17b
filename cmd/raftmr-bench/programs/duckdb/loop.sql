COPY (
    WITH RECURSIVE numbers(round, key, amount) AS (
        SELECT 0, key, amount FROM read_csv(getenv('INPUT') || '/*')
        UNION ALL
        SELECT round + 1, target, (sum(amount) % 1000003)::BIGINT
        FROM (SELECT round, unnest([key, (key * 7 + 1) % 1000]) AS target, amount FROM numbers WHERE round < 200)
        GROUP BY round, target
    )
    SELECT key, amount FROM numbers WHERE round = 200
) TO 'result' (FORMAT csv, DELIMITER '\t', HEADER false);
