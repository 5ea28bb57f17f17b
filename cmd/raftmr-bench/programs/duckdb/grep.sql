COPY (SELECT line FROM lines() WHERE contains(line, getenv('LITERAL')))
TO 'part' (FORMAT csv, DELIMITER '\t', HEADER false, QUOTE '', ESCAPE '');
