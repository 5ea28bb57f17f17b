SET preserve_insertion_order = true;
COPY (SELECT line FROM lines() ORDER BY line)
TO 'part' (FORMAT csv, DELIMITER '\t', HEADER false, QUOTE '', ESCAPE '');
