-- Orders of about 58 bytes each, a tenth with a quoted note, and a customer for each 500 bytes.
SET VARIABLE customers = getenv('BYTES')::BIGINT // 500;
CREATE VIEW orders AS SELECT
    i AS order_id,
    draw(i, 1, getvariable('customers')) AS customer_id,
    DATE '2025-01-01' + draw(i, 2, 730)::INTEGER AS date,
    'product-' || draw(i, 3, 100000) AS product,
    1 + draw(i, 4, 9) AS quantity,
    100 + draw(i, 5, 50000) AS cents,
    CASE WHEN draw(i, 6, 10) = 0 THEN 'Ring twice, say "' || md5(i::VARCHAR) || '",' || chr(10) || 'and leave it at the door' END AS note
FROM range(getenv('BYTES')::BIGINT // 58) AS r(i);
COPY orders TO 'orders.csv';
COPY orders TO 'orders.parquet';
COPY (
    SELECT i AS customer_id, 'Customer ' || md5(i::VARCHAR)[:12] AS name, chr(65 + draw(i, 7, 10)::INTEGER) || chr(65 + draw(i, 8, 5)::INTEGER) AS country
    FROM range(getvariable('customers')) AS r(i)
) TO 'customers.csv';
