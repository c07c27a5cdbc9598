CREATE TABLE item(id INTEGER PRIMARY KEY, name TEXT, shelf INTEGER);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 400000)
INSERT INTO item SELECT i, printf('item %08x', i * 2654435761 % 4294967296), i % 1000 FROM n;
CREATE INDEX by_name ON item(name);
SELECT count(*) FROM (SELECT shelf, group_concat(upper(name)) FROM item GROUP BY shelf);
SELECT count(DISTINCT substr(replace(name, 'item', 'thing'), 1, 10)) FROM item;
