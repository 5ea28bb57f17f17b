COPY (SELECT key, sum(amount) FROM read_csv(getenv('INPUT') || '/*') GROUP BY ALL)
TO 'result' (FORMAT csv, DELIMITER '\t', HEADER false);
