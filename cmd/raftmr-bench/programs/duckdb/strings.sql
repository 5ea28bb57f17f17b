COPY (SELECT key, sum(strlen(title) + strlen(url) + strlen(body)) FROM read_parquet(getenv('INPUT') || '/*') GROUP BY ALL)
TO 'result' (FORMAT csv, DELIMITER '\t', HEADER false);
