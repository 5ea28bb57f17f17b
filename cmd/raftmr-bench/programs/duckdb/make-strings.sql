-- Rows of about 200 bytes before compression. Only the key repeats enough for a dictionary.
COPY (
    SELECT
        'key-' || draw(i, 1, 1000) AS key, word(i, 2, 8 + draw(i, 3, 24)) AS title, 'https://example.com/items/' || word(i, 4, 16) AS url,
        repeat(word(i, 5, 20) || ' and so on ', 1 + draw(i, 6, 7)) AS body
    FROM range(getenv('BYTES')::BIGINT // 200) AS r(i)
) TO 'strings.parquet';
