-- The appstore preset in DuckDB, from the events in `log` alone. Times are epoch microseconds.
WITH delivered AS (
    SELECT *, epoch_us(ts) AS time FROM log
), repeated AS (
    SELECT event_id, min((time, log_position, log_sequence)) AS first
    FROM delivered SEMI JOIN (SELECT event_id FROM delivered GROUP BY ALL HAVING count(*) > 1) USING (event_id)
    GROUP BY ALL
), counted AS (
    SELECT if(type = 'purchase', 'grossing', tier) AS chart, item_id, time,
           coalesce(country, '') AS country, coalesce(category, '') AS category,
           if(type = 'purchase', revenue::DECIMAL(18, 2), 1) AS value
    FROM delivered LEFT JOIN repeated USING (event_id)
    WHERE time < $as_of AND (first IS NULL OR first = (time, log_position, log_sequence))
), finest AS (
    SELECT chart, country, category, item_id, sum(value) AS total,
           sum(value) FILTER (time >= $day_start) AS daily,
           sum(value) FILTER (time >= $week_start) AS weekly,
           sum(value * pow(2, (time - $as_of) / 600e6)) AS fast,
           sum(value * pow(2, (time - $as_of) / 86400e6)) AS slow,
           sum(pow(2, (time - $as_of) / 600e6)) AS recent,
           sum(pow(2, (time - $as_of) / 86400e6)) AS usual
    FROM counted GROUP BY ALL
), rolled AS MATERIALIZED (
    SELECT chart, coalesce(country, 'all') AS country, coalesce(category, 'all') AS category, item_id,
           sum(total) AS total, sum(daily) AS daily, sum(weekly) AS weekly, sum(recent) AS recent,
           sum(usual) AS usual,
           greatest(sum(fast), 0) * ln(2) * 6 AS f, greatest(sum(slow), 0) * ln(2) / 24 AS s
    FROM finest GROUP BY chart, item_id, CUBE (finest.country, finest.category)
), markets AS (
    SELECT chart, country, category, sum(recent) AS all_recent, sum(usual) AS all_usual,
           min_by({'id': item_id, 'recent': recent, 'usual': usual}, (-recent, item_id), 2) AS busiest_now,
           min_by({'id': item_id, 'recent': recent, 'usual': usual}, (-usual, item_id), 2) AS busiest_usually
    FROM rolled GROUP BY ALL
), rests AS (
    SELECT chart, country, category, item_id, f, s,
           busiest_now[if(busiest_now[1].id = item_id, 2, 1)] AS one,
           nullif(busiest_usually[if(busiest_usually[1].id = item_id, 2, 1)], one) AS another,
           all_recent - recent - coalesce(one['recent'], 0) - coalesce(another['recent'], 0) AS rest_recent,
           all_usual - usual - coalesce(one['usual'], 0) - coalesce(another['usual'], 0) AS rest_usual
    FROM rolled JOIN markets USING (chart, country, category) WHERE recent >= 2
), trends AS (
    SELECT chart, country, category, item_id,
           s * (rest_recent * ln(2) * 6 + 10) / (rest_usual * ln(2) / 24 + 10) AS expected,
           (f - expected) / sqrt(expected + 10) AS trend
    FROM rests
), scores AS (
    -- Each is cast, or the union would keep only two decimal places.
    SELECT chart, 'trending' AS name, country, category, item_id, trend::DECIMAL(38, 6) AS score FROM trends WHERE trend >= 1
    UNION ALL SELECT chart, 'daily', country, category, item_id, daily::DECIMAL(38, 6) FROM rolled WHERE daily > 0
    UNION ALL SELECT chart, 'weekly', country, category, item_id, weekly::DECIMAL(38, 6) FROM rolled WHERE weekly > 0
    UNION ALL SELECT chart, 'all', country, category, item_id, total::DECIMAL(38, 6) FROM rolled WHERE total > 0
), ranked AS (
    SELECT *, row_number() OVER (PARTITION BY chart, name, country, category ORDER BY score DESC, item_id) AS rank
    FROM scores WHERE country <> '' AND category <> '' QUALIFY rank <= 1000
)
SELECT * FROM ranked WHERE name <> 'trending' OR rank <= 100
