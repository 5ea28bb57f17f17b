-- Rows of 200 cells, most of them numbers, in about 985 bytes. The key is the 8th and the amount the 151st.
COPY (
    SELECT array_to_string([CASE c WHEN 7 THEN 'key' WHEN 150 THEN 'amount' ELSE 'column' || c END FOR c IN range(200)], ',')
    UNION ALL
    SELECT array_to_string([CASE c WHEN 7 THEN 'key-' || draw(i, c, 1000) ELSE draw(i, c, 10000)::VARCHAR END FOR c IN range(200)], ',')
    FROM range(getenv('BYTES')::BIGINT // 985) AS r(i)
) TO 'columns.csv' (HEADER false, QUOTE '');
