-- For each 1,000 bytes that were asked for, 21 edges and two nodes. Sources are
-- equally likely, and low-numbered targets are more likely than high ones.
SET VARIABLE nodes = getenv('BYTES')::BIGINT // 500;
COPY (
    SELECT draw(i, 1, getvariable('nodes')), draw(i, 2, getvariable('nodes')) * draw(i, 3, getvariable('nodes')) // getvariable('nodes')
    FROM range(getenv('BYTES')::BIGINT * 21 // 1000) AS r(i)
) TO 'edges.txt' (FORMAT csv, DELIMITER '\t', HEADER false);
