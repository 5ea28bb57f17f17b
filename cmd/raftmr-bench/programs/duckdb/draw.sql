-- The scripts that make inputs draw their random numbers, from 0 to n - 1, with this.
CREATE MACRO draw(i, salt, n) AS (hash(i, salt, getenv('SEED')) % n::UBIGINT)::BIGINT;
-- This is some letters and digits that depend only on its arguments.
CREATE MACRO word(i, salt, length) AS md5(i || ' ' || salt || ' ' || getenv('SEED'))[:length];
-- These are the sides of a join, of equal size, with rows of 50 bytes. Each id has one amount. Hot is the percentage of keys that share one id.
CREATE MACRO side_rows() AS getenv('BYTES')::BIGINT // 100;
CREATE MACRO amounts() AS TABLE SELECT word(i, 1, 16) AS id, draw(i, 2, 10000) AS amount, word(i, 3, 27) AS note FROM range(side_rows()) AS r(i);
CREATE MACRO keys(hot) AS TABLE
    SELECT word(CASE WHEN draw(i, 4, 100) < hot THEN 0 ELSE draw(i, 5, side_rows()) END, 1, 16) AS id, 'key-' || draw(i, 6, 1000) AS key, word(i, 7, 24) AS note
    FROM range(side_rows()) AS r(i);
