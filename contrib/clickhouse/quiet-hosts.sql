-- Hosts that shipped queries in the last week and none from the last 15 minutes: idle, gone or stuck.
-- Run with: clickhouse-client --database dnsmoat <quiet-hosts.sql
SELECT host, max(time) AS last_seen
FROM queries FINAL
WHERE time > now() - 7 * 86400
GROUP BY host
HAVING last_seen < now() - 900
ORDER BY last_seen;
