-- Rows of about 104 bytes. Every cell is in quotes, and two of the five have commas or quotes within them.
COPY (
    SELECT
        i AS id, 'key-' || draw(i, 1, 1000) AS key, word(i, 2, 8) || ', "' || word(i, 3, 6) || '" ' || word(i, 4, 8) AS name,
        draw(i, 5, 10000) AS amount, '{"size": "' || word(i, 6, 4) || '", "tag": "' || word(i, 7, 6) || '"}' AS details
    FROM range(getenv('BYTES')::BIGINT // 104) AS r(i)
) TO 'quotes.csv' (FORCE_QUOTE *);
