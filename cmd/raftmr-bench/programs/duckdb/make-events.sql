-- Events of about 158 bytes each, and a user for each 1,000 bytes.
COPY (
    SELECT
        strftime(TIMESTAMP '2026-01-01' + to_seconds(i), '%Y-%m-%dT%H:%M:%SZ') AS time,
        'user-' || draw(i, 1, getenv('BYTES')::BIGINT // 1000) AS "user",
        '/items/' || md5(i::VARCHAR)[:16] AS path,
        CASE WHEN draw(i, 2, 10) = 0 THEN 404 ELSE 200 END AS status,
        draw(i, 3, 50000) AS bytes,
        {'name': 'Mozilla/5.0', 'mobile': draw(i, 4, 2) = 0} AS agent
    FROM range(getenv('BYTES')::BIGINT // 158) AS r(i)
) TO 'events.jsonl';
