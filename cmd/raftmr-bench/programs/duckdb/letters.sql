COPY (SELECT word, count(*) FROM (SELECT unnest(regexp_extract_all(line, '[A-Za-z]+')) AS word FROM lines()) GROUP BY word)
TO 'part' (FORMAT csv, DELIMITER '\t', HEADER false, QUOTE '', ESCAPE '');
