COPY (SELECT word, count(*) FROM (SELECT unnest(string_split(line, ' ')) AS word FROM lines()) GROUP BY word)
TO 'part' (FORMAT csv, DELIMITER '\t', HEADER false, QUOTE '', ESCAPE '');
