COPY (SELECT i AS key, draw(i, 1, 10000) AS amount FROM range(1000) AS r(i)) TO 'loop.csv';
