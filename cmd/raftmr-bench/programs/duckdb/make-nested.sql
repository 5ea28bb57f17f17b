-- Objects of about 540 bytes. The key and the amount are eight objects deep, and each level has arrays and objects beside them.
CREATE MACRO level(i, salt, child) AS {'id': draw(i, salt, 100000), 'tags': [{'n': word(i, salt, 5), 'at': [[1.5, draw(i, -salt, 90)]]}], 'child': child, 'ok': true};
COPY (
    SELECT unnest(level(i, 1, level(i, 2, level(i, 3, level(i, 4, level(i, 5, level(i, 6, level(i, 7,
        {'key': 'key-' || draw(i, 8, 1000), 'amount': draw(i, 9, 10000)}))))))))
    FROM range(getenv('BYTES')::BIGINT // 540) AS r(i)
) TO 'nested.jsonl';
