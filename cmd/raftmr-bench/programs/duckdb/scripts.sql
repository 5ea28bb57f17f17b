COPY (SELECT ключ, sum(金額) FROM read_ndjson(getenv('INPUT') || '/*', columns = {'ключ': 'VARCHAR', '金額': 'BIGINT'}) GROUP BY ALL)
TO 'result' (FORMAT csv, DELIMITER '\t', HEADER false);
