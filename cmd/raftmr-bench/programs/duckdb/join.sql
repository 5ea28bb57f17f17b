-- The side whose ids are all different is forced onto the join's build side.
SET disabled_optimizers = 'join_order,build_side_probe_side';
COPY (
    SELECT key, sum(amount)
    FROM read_csv(getenv('INPUT') || '/keys.csv') AS keys JOIN read_csv(getenv('INPUT') || '/amounts.csv') AS amounts USING (id)
    GROUP BY ALL
) TO 'result' (FORMAT csv, DELIMITER '\t', HEADER false);
