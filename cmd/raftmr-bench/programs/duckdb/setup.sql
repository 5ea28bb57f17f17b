SET threads = getenv('THREADS')::INTEGER;
SET preserve_insertion_order = false;
SET autoinstall_known_extensions = false;
CREATE MACRO lines() AS TABLE
  FROM read_csv(getenv('INPUT') || '/*', columns = {line: 'VARCHAR'}, delim = chr(1), quote = '', escape = '',
                header = false, auto_detect = false, filename = true);
