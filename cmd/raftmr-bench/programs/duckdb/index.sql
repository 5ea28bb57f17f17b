COPY (SELECT word, array_to_string(list_sort(list(filename)), ',')
      FROM (SELECT DISTINCT unnest(string_split(line, ' ')) AS word, filename FROM lines()) GROUP BY word)
TO 'part' (FORMAT csv, DELIMITER '\t', HEADER false, QUOTE '', ESCAPE '');
