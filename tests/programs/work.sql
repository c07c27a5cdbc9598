CREATE TABLE item(id INTEGER PRIMARY KEY, name TEXT);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
INSERT INTO item SELECT i, printf('item %x', i * 7919 % 10007) FROM n;
CREATE INDEX by_name ON item(name);
SELECT length(group_concat(upper(name))) FROM item;
