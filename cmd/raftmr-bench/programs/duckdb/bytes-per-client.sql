COPY (SELECT client, sum(size)
      FROM read_csv(getenv('INPUT') || '/*', delim = ' ', quote = '"', header = false, auto_detect = false, columns = {
        client: 'VARCHAR', identity: 'VARCHAR', account: 'VARCHAR', day: 'VARCHAR', zone: 'VARCHAR',
        request: 'VARCHAR', status: 'VARCHAR', size: 'BIGINT', referrer: 'VARCHAR', agent: 'VARCHAR'})
      GROUP BY client)
TO 'part' (FORMAT csv, DELIMITER '\t', HEADER false, QUOTE '', ESCAPE '');
