-- Objects of about 240 bytes, whose names and text are in Cyrillic, Chinese and Greek. One field is in \u escapes.
COPY (
    SELECT format('{{"текст":"{}","ключ":"{}","σημείωση":"{}","金額":{}}}',
        translate(word(i, 1, 32), '0123456789abcdef', 'абвгдежз иклмно ') || translate(word(i, 2, 16), '0123456789abcdef', '的一是不了人我在有他这中大来上国'),
        translate('k' || draw(i, 3, 1000), 'k0123456789', '第零一二三四五六七八九'),
        regexp_replace(word(i, 4, 10), '(.)', '\\u043\1', 'g'),
        draw(i, 5, 10000))
    FROM range(getenv('BYTES')::BIGINT // 240) AS r(i)
) TO 'scripts.jsonl' (FORMAT csv, HEADER false, QUOTE '');
