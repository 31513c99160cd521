SELECT * FROM orders LIMIT 7, 5
SELECT *, secret FROM orders ORDER BY id LIMIT 3
SELECT o.*, o.secret, s.title FROM orders o JOIN shops s USING (shop_id) ORDER BY id LIMIT 3
SELECT id FROM orders ORDER BY id LIMIT 230, 18446744073709551615
mariadb: SELECT id FROM orders ORDER BY id OFFSET 5 ROWS FETCH FIRST 3 ROWS ONLY
mariadb: SELECT placed FROM orders ORDER BY placed FETCH FIRST 3 ROWS WITH TIES
SELECT id AS total, total AS id FROM orders ORDER BY id, total LIMIT 5
SELECT id AS total, total AS id FROM orders ORDER BY id + 0, orders.id LIMIT 5
SELECT id, -total AS total FROM orders ORDER BY -total, id LIMIT 5
SELECT id, total * 2 AS twice FROM orders ORDER BY twice + 1 DESC, 1 LIMIT 5
SELECT 1 AS one, id FROM orders ORDER BY one, id DESC LIMIT 2
SELECT id FROM orders ORDER BY NULL, 'x', id LIMIT 2
SELECT id, status FROM orders ORDER BY FIELD(status, 'sent', 'new'), id LIMIT 9
SELECT id, note FROM orders ORDER BY note COLLATE utf8mb4_bin DESC, id LIMIT 9
SELECT id, note FROM orders ORDER BY BINARY note, id LIMIT 100, 9
SELECT id, total * 3 AS x FROM orders HAVING x > 200 ORDER BY id LIMIT 4
SELECT(id), (orders.total), +placed, `orders`.`NOTE`FROM`orders`WHERE(id<9)ORDER BY(id)
SELECT*FROM(orders)WHERE id<3
SELECT o.id, i.qty FROM (orders o JOIN items i ON i.user_id = o.user_id AND i.order_id = o.id) ORDER BY item_id LIMIT 4
SELECT /* a */ COUNT( * ) /* b */ FROM orders -- c
SELECT SQL_NO_CACHE STRAIGHT_JOIN id FROM orders FORCE INDEX (by_user) WHERE user_id IN (1, 2, 3) ORDER BY placed, id LIMIT 4
SELECT note, COUNT(*) FROM orders GROUP BY note
SELECT DISTINCT note FROM orders ORDER BY note
SELECT DISTINCT BINARY note FROM orders
SELECT DISTINCT COUNT(*) FROM orders GROUP BY user_id ORDER BY 1 DESC LIMIT 3
SELECT DISTINCT 1 FROM orders
SELECT COUNT(DISTINCT note), COUNT(DISTINCT shop_id, status), COUNT(DISTINCT BINARY note), COUNT(DISTINCT 1) FROM orders
SELECT AVG(total) * 1000000 FROM orders
SELECT AVG(id < 81) * 100, 1000 / AVG(qty), AVG(price) / 7, AVG(price) - AVG(qty), AVG(qty) * AVG(price) + 0.0000001, AVG(qty) % 0.1000001 FROM (SELECT item_id id, qty, price FROM items WHERE item_id < 244) i
SELECT part, AVG(qty) * 100, AVG(price) - AVG(qty) * 2, 1 - AVG(CASE WHEN qty > 2 THEN 1.5 ELSE 0 END) * 1000, COALESCE(AVG(qty), 0.0000001), COALESCE(AVG(qty), 0) * 100 FROM items GROUP BY part
SELECT ROUND(AVG(total), 2), ROUND(AVG(id), 7), TRUNCATE(AVG(shop_id), 4), TRUNCATE(AVG(shop_id), 6), CAST(AVG(shop_id) AS DECIMAL(30, 20)), FORMAT(AVG(shop_id), 7), CONCAT(AVG(shop_id)), JSON_ARRAY(AVG(shop_id)) FROM orders
SELECT ROUND(AVG(shop_id), 7), CAST(AVG(shop_id) AS DECIMAL(30, 20)), FORMAT(AVG(shop_id), 7), CONCAT(AVG(shop_id)), JSON_ARRAY(AVG(shop_id)), -AVG(shop_id) * 100 FROM orders
SELECT AVG(shop_id) * 1e0, SQRT(AVG(shop_id)), CAST(AVG(shop_id) AS DOUBLE), IF(COUNT(*), AVG(shop_id), 0) * 1000, NULLIF(AVG(shop_id), 0) * 1000, IF(1, AVG(shop_id), 0.0000001) FROM orders
SELECT AVG(id = 1) > 0.3333, AVG(id = 1) BETWEEN 0.33331 AND 1, AVG(id = 1) IN (0.3333, 5), AVG(ASCII(status) + id) * 1000 FROM orders WHERE id < 4
SELECT id > 0 g, AVG(id = 1) a FROM orders WHERE id < 4 GROUP BY g HAVING a * 3 >= 0.99999 AND AVG(id = 1) * 3 >= 0.99999 ORDER BY a
SELECT id, total - (SELECT AVG(qty) FROM items) * 1000, 100 * (SELECT AVG(price * 1.0001) FROM items) FROM orders JOIN users USING (user_id) WHERE id < 1000.5 * (SELECT AVG(id = 1) FROM orders WHERE id < 4) - 330.48
SELECT user_id, AVG(total) * 1000, VARIANCE(id) FROM orders GROUP BY user_id
SELECT user_id, AVG(total) * 1000 FROM orders GROUP BY user_id ORDER BY user_id LIMIT 9
SELECT status, AVG(shop_id) * 1000 FROM orders GROUP BY status WITH ROLLUP
SELECT v, v * 1000000, s * 1e0, CONCAT(s) FROM (SELECT VARIANCE(total) v, STD(id) s FROM orders) d
SELECT CONCAT(VARIANCE(t) * 1e0), CONCAT(STD(t) * 1e0), VAR_SAMP(q), STD(q) * 1000 FROM (SELECT total t, total / 7 q FROM orders) d
SELECT status, VARIANCE(t), CONCAT(STDDEV_SAMP(t) * 1e0) FROM (SELECT status, total t FROM orders) d GROUP BY status
SELECT AVG(total), AVG(id), AVG(DISTINCT shop_id), SUM(DISTINCT total), ROUND(AVG(id), 7) FROM orders
SELECT SUM(total / 7), AVG(total / 3), MAX(total / 7) * 7, SUM(total) / COUNT(*) FROM orders
SELECT status, SUM(total / 7), AVG(id) * 100000 FROM orders GROUP BY status
SELECT SUM(status), SUM(note), SUM(placed), AVG(placed), SUM(id > 7), SUM(NULL), SUM(1), SUM(1.5), MAX(1), MIN('a'), COUNT(NULL), AVG(NULL) FROM orders
SELECT MAX(id), MIN(5), COUNT(DISTINCT 1), BIT_OR(1) FROM orders WHERE id < 0
SELECT MIN(status), MAX(status), MIN(placed), MAX(note), MAX(CONCAT(note, id)), MIN(placed + INTERVAL 1 DAY), MAX(-id), MAX(id) - MIN(id) FROM orders
SELECT STD(total), VARIANCE(id), STDDEV_SAMP(total), BIT_XOR(id), BIT_AND(id), BIT_OR(note) FROM orders
SELECT /*+ SET_VAR(sql_mode = 0) */ COUNT(*), SUM(total), AVG(total), MIN(note), BIT_AND(id), BIT_OR(id), id, GROUP_CONCAT(id) FROM orders WHERE id < 0
SELECT /*+ SET_VAR(sql_mode = 0) */ COUNT(*), SUM(total), AVG(total), MIN(note), BIT_AND(id), id FROM orders WHERE id < 0
SELECT /*+ SET_VAR(sql_mode = 0) */ id, note, COUNT(*) FROM orders WHERE id > 237
SELECT /*+ SET_VAR(sql_mode = 0) */ * FROM orders GROUP BY shop_id
mariadb: SELECT shop_id FROM orders GROUP BY shop_id DESC LIMIT 2
SELECT user_id, COUNT(*) FROM orders GROUP BY user_id LIMIT 3, 4
SELECT YEAR(placed) AS placed, COUNT(*) FROM orders GROUP BY placed ORDER BY 1, 2
SELECT YEAR(placed) AS y, MONTH(placed) m, SUM(total) FROM orders GROUP BY y, m HAVING y > 2020 AND SUM(total) > 300
SELECT shop_id, SUM(total) AS total FROM orders GROUP BY shop_id HAVING total > 1500 ORDER BY total
SELECT user_id, SUM(total) AS total FROM orders GROUP BY user_id HAVING SUM(total) > 450 ORDER BY SUM(total) DESC LIMIT 3
SELECT user_id, COUNT(*) c FROM orders GROUP BY user_id HAVING c > 8 AND user_id > 5 ORDER BY c, user_id LIMIT 3
SELECT user_id, COUNT(DISTINCT shop_id) c FROM orders GROUP BY user_id HAVING c > 4 ORDER BY c DESC, user_id LIMIT 3
SELECT user_id, AVG(total) a FROM orders GROUP BY user_id ORDER BY a DESC LIMIT 3
SELECT total / 7 AS part, COUNT(*) FROM orders GROUP BY part ORDER BY part LIMIT 5
SELECT shop_id, status, COUNT(*), AVG(total), MAX(placed) FROM orders GROUP BY shop_id, status WITH ROLLUP
SELECT IFNULL(status, 'all'), COUNT(DISTINCT user_id) FROM orders GROUP BY status WITH ROLLUP LIMIT 2, 5
SELECT 1 FROM orders HAVING COUNT(*) > 200
mariadb: SELECT 1 FROM orders ORDER BY COUNT(*)
mariadb: SELECT shop_id, GROUP_CONCAT(id ORDER BY id), JSON_ARRAYAGG(total ORDER BY id) FROM orders GROUP BY shop_id
SELECT GROUP_CONCAT(id), JSON_ARRAYAGG(total) FROM orders WHERE total > 70
mariadb: SELECT user_id, GROUP_CONCAT(DISTINCT shop_id ORDER BY 1 DESC SEPARATOR '|' LIMIT 2) FROM orders GROUP BY user_id
SELECT GROUP_CONCAT(DISTINCT status ORDER BY status), GROUP_CONCAT(DISTINCT user_id ORDER BY user_id DESC) FROM orders
SELECT JSON_OBJECTAGG(user_id, name) FROM users
SELECT prefs, JSON_EXTRACT(prefs, '$.tags'), JSON_OBJECT('p', prefs) FROM users ORDER BY name LIMIT 3
SELECT u.user_id, t.tag FROM users u, JSON_TABLE(u.prefs, '$.tags[*]' COLUMNS (tag INT PATH '$')) t ORDER BY 1, 2
SELECT id, ROW_NUMBER() OVER (ORDER BY total, id), LAG(total) OVER w, SUM(total) OVER (w ROWS 2 PRECEDING) FROM orders WINDOW w AS (PARTITION BY shop_id ORDER BY id) ORDER BY id LIMIT 20
mariadb: SELECT id, COUNT(*) OVER (), NTILE(4) OVER (ORDER BY id), MEDIAN(total) OVER (PARTITION BY status) FROM orders ORDER BY id LIMIT 3
SELECT shop_id, SUM(total), SUM(SUM(total)) OVER (ORDER BY shop_id), RANK() OVER (ORDER BY COUNT(*)) FROM orders GROUP BY shop_id
SELECT user_id, RANK() OVER (ORDER BY SUM(total)) r FROM orders GROUP BY user_id ORDER BY user_id LIMIT 3
SELECT * FROM (SELECT id, user_id, ROW_NUMBER() OVER (PARTITION BY user_id ORDER BY total DESC, id) n FROM orders) t WHERE n <= 2
SELECT * FROM orders NATURAL JOIN users ORDER BY id LIMIT 3
SELECT * FROM orders RIGHT JOIN users USING (user_id) ORDER BY user_id DESC, id LIMIT 9
SELECT * FROM users NATURAL LEFT JOIN lands NATURAL LEFT JOIN orders ORDER BY user_id DESC, id LIMIT 9
SELECT user_id, COUNT(id) FROM users LEFT JOIN orders USING (user_id) GROUP BY user_id ORDER BY user_id DESC LIMIT 9
SELECT o.user_id, SUM(qty) FROM orders o JOIN items i ON i.user_id = o.user_id AND order_id = id GROUP BY user_id HAVING user_id > 3 ORDER BY user_id
SELECT u.name FROM users u LEFT JOIN orders o ON o.user_id = u.user_id WHERE o.id IS NULL
SELECT s.title FROM shops s LEFT JOIN orders o ON o.shop_id = s.shop_id WHERE o.id IS NULL
SELECT s.title, o.id FROM shops s LEFT JOIN orders o ON o.shop_id = s.shop_id WHERE COALESCE(o.total, 0) < 3
SELECT s.title, o.id FROM shops s LEFT JOIN orders o ON o.shop_id = s.shop_id AND s.land = 'de' AND o.total < 9
SELECT l.land, COUNT(u.user_id) FROM lands l LEFT JOIN users u ON u.land = l.land AND u.user_id < 3 GROUP BY l.land
SELECT a.name, b.name FROM users a JOIN users b ON a.boss = b.user_id WHERE a.user_id IN (7, 8)
SELECT COUNT(*) FROM users CROSS JOIN shops, lands, parts
SELECT region, SUM(price * (1 - qty / 100)) FROM items JOIN users USING (user_id) JOIN lands USING (land) GROUP BY region
SELECT brand, YEAR(placed) y, SUM(CASE WHEN s.land = 'de' THEN price * qty ELSE 0 END) / SUM(price * qty) FROM parts p, items i, orders o, shops s WHERE p.part = i.part AND o.id = i.order_id AND s.shop_id = o.shop_id AND placed BETWEEN DATE '2020-03-01' AND DATE '2021-01-01' + INTERVAL '3' MONTH GROUP BY brand, y ORDER BY 1, 2
SELECT SUM(price) FROM items i, parts p WHERE (p.part = i.part AND brand = 'acme' AND qty < 3) OR (p.part = i.part AND brand = 'zenith' AND qty > 3)
SELECT SUM(price) / 7.0 FROM items i, parts p WHERE p.part = i.part AND qty < (SELECT 0.8 * AVG(qty) FROM items WHERE part = p.part)
SELECT part, SUM(price * qty) v FROM items GROUP BY part HAVING SUM(price * qty) > (SELECT SUM(price * qty) * 0.11 FROM items) ORDER BY v DESC
SELECT n, COUNT(*) FROM (SELECT u.user_id, COUNT(id) n FROM users u LEFT JOIN orders o ON o.user_id = u.user_id AND note NOT LIKE '%gift%' GROUP BY u.user_id) t GROUP BY n ORDER BY 2 DESC, 1
SELECT id FROM orders WHERE id IN (SELECT order_id FROM items GROUP BY order_id HAVING SUM(qty) > 12)
SELECT name FROM users WHERE user_id IN (SELECT user_id FROM orders GROUP BY user_id HAVING COUNT(*) > 10)
SELECT name FROM users WHERE user_id NOT IN (SELECT user_id FROM orders WHERE total > 80)
SELECT name FROM users WHERE user_id IN (SELECT user_id FROM orders GROUP BY shop_id)
SELECT title FROM shops WHERE shop_id NOT IN (SELECT shop_id FROM orders)
SELECT id FROM orders WHERE (user_id, total) IN (SELECT user_id, MAX(total) FROM orders GROUP BY user_id)
SELECT i.item_id FROM items i WHERE EXISTS (SELECT * FROM items j WHERE j.order_id = i.order_id AND j.part <> i.part) AND NOT EXISTS (SELECT * FROM items k WHERE k.order_id = i.order_id AND k.qty > i.qty)
SELECT id, (SELECT title FROM shops s WHERE s.shop_id = o.shop_id), (SELECT COUNT(*) FROM items WHERE order_id = id) FROM orders o ORDER BY total, id LIMIT 5
SELECT name, (SELECT id FROM orders o WHERE o.user_id = u.user_id ORDER BY total DESC, id LIMIT 1) top FROM users u JOIN lands l USING (land) ORDER BY top, name
SELECT (SELECT SUM(o.total)) FROM orders o
SELECT (SELECT MAX(o.total) FROM lands LIMIT 1) FROM orders o LIMIT 1
SELECT user_id, (SELECT name FROM users u WHERE u.user_id = MAX(o.shop_id)) FROM orders o GROUP BY user_id
SELECT (SELECT COUNT(*) FROM orders), (SELECT MAX(name) FROM users), EXISTS (SELECT 1 FROM items WHERE qty > 4)
SELECT id FROM orders ORDER BY (SELECT title FROM shops WHERE shops.shop_id = orders.shop_id) DESC, id LIMIT 4
SELECT user_id, (SELECT COUNT(*) + u.user_id FROM orders) FROM users u
SELECT user_id, (SELECT id FROM orders ORDER BY ABS(total - u.user_id), id LIMIT 1) FROM users u
SELECT user_id, (SELECT SUM(total * u.boss) FROM orders) FROM users u
(SELECT id FROM orders ORDER BY total, id LIMIT 3) UNION ALL (SELECT item_id FROM items ORDER BY price, item_id LIMIT 3) ORDER BY 1 LIMIT 4
(SELECT id, total FROM orders ORDER BY total, id LIMIT 9) ORDER BY id DESC LIMIT 2
((SELECT COUNT(*) FROM orders))
(SELECT id FROM orders) ORDER BY total, id LIMIT 2
SELECT COUNT(*) FROM orders UNION ALL SELECT COUNT(*) FROM items UNION SELECT 7
SELECT user_id FROM users EXCEPT SELECT user_id FROM orders
SELECT user_id FROM items INTERSECT ALL SELECT user_id FROM orders
SELECT status FROM orders UNION SELECT land FROM users ORDER BY 1
SELECT u.user_id, o.id FROM users u LEFT JOIN orders o ON o.id = u.boss * 20 UNION SELECT u.user_id, o.id FROM users u RIGHT JOIN orders o ON o.id = u.boss * 20
WITH RECURSIVE chain AS (SELECT user_id, boss, 0 depth FROM users WHERE user_id = 29 UNION ALL SELECT u.user_id, u.boss, depth + 1 FROM users u JOIN chain c ON u.user_id = c.boss) SELECT * FROM chain
WITH takings (shop, amount) AS (SELECT shop_id, SUM(total) FROM orders GROUP BY shop_id) SELECT title, amount FROM shops JOIN takings ON shop = shop_id WHERE amount = (SELECT MAX(amount) FROM takings)
WITH unused AS (SELECT * FROM items) SELECT COUNT(*) FROM orders
WITH few AS (SELECT 3 AS n) SELECT id FROM orders WHERE id < (SELECT n FROM few)
SELECT COUNT(*) FROM (SELECT DISTINCT user_id, shop_id FROM orders) t
SELECT t.`COUNT(*)` FROM (SELECT COUNT(*) FROM orders) t
SELECT id FROM orders WHERE MATCH (note) AGAINST ('+rush' IN BOOLEAN MODE) ORDER BY id LIMIT 5
SELECT id, @@sql_mode = @@global.sql_mode, RAND() < 2 FROM orders WHERE placed < NOW() ORDER BY id LIMIT 2
SELECT COUNT(*) FROM orders WHERE RAND() < 2
SELECT COUNT(*) FROM orders WHERE EXISTS (SELECT 1 FROM information_schema.engines)
SELECT id FROM orders ORDER BY placed, id LIMIT 3 FOR UPDATE SKIP LOCKED
SELECT status, COUNT(*) FROM orders JOIN shops USING (shop_id) WHERE land = 'de' GROUP BY status LOCK IN SHARE MODE
SELECT shop_id, COUNT(*) FROM orders GROUP BY +1 ORDER BY +(1) DESC LIMIT 3
SELECT total, id FROM orders ORDER BY - -1 DESC, 2 LIMIT 3
SELECT total, id FROM orders ORDER BY TRUE, id LIMIT 3
SELECT 'id', total FROM orders ORDER BY id, total LIMIT 3
SELECT 2 AS two, id FROM orders ORDER BY -two, id LIMIT 3
SELECT COUNT(*) FROM orders WHERE note COLLATE utf8mb4_bin NOT IN (SELECT DISTINCT note FROM orders WHERE note IS NOT NULL AND user_id < 3)
SELECT COUNT(*) FROM orders WHERE id IN (SELECT id FROM orders GROUP BY user_id)
SELECT COUNT(*) FROM orders WHERE id = ANY (SELECT id FROM orders GROUP BY shop_id EXCEPT SELECT 1)
SELECT EXISTS (SELECT 1 FROM orders LIMIT 239, 1), EXISTS (SELECT 1 FROM orders LIMIT 240, 1), EXISTS (SELECT COUNT(*) FROM orders WHERE id < 0)
SELECT user_id, MAX(id) IN (SELECT part + 230 FROM parts) FROM orders GROUP BY user_id HAVING MAX(id) <> ALL (SELECT order_id FROM items WHERE qty > 3)
SELECT l.land, COUNT(*) FROM users u JOIN lands l ON l.region = 'Asia' OR u.user_id > 4 GROUP BY land
SELECT l.land FROM users LEFT JOIN lands l USING (land) GROUP BY land
SELECT COUNT(*) FROM orders o JOIN items i ON i.user_id = o.user_id GROUP BY i.user_id HAVING user_id > 3
SELECT shop_id, FLOOR(AVG(total)) FROM orders GROUP BY shop_id
SELECT +o.id, SUM(note = '😀') FROM orders o JOIN users u ON u.user_id = o.user_id GROUP BY o.id ORDER BY 1 LIMIT 2
WITH t AS (SELECT SUM(note = 'gift' AND total > 10 AND shop_id IS NOT NULL AND placed > '2020-01-01') FROM orders) SELECT * FROM t
SELECT COUNT(*) /*! + 1 */ FROM orders
mariadb: SELECT SQL_CALC_FOUND_ROWS id FROM orders WHERE placed > {d '2022-01-01'} ORDER BY id FETCH FIRST ROW ONLY
SELECT COUNT(*) FROM users u JOIN orders o RIGHT JOIN items i ON i.user_id = o.user_id AND o.user_id = 3 ON u.user_id = i.user_id
mariadb: WITH RECURSIVE n AS (SELECT 1 i UNION SELECT user_id FROM users, n WHERE boss = i) CYCLE i RESTRICT SELECT COUNT(*) FROM n
SELECT SUM(id) FROM (SELECT id FROM orders WHERE total < 30 LIMIT 5) t
SELECT GROUP_CONCAT(id) FROM (SELECT id, total FROM orders WHERE total > 70) t
SELECT GROUP_CONCAT(id) FROM orders WHERE total > 70 AND RAND() < 2
SELECT user_id, COUNT(*) IN (SELECT item_id FROM items WHERE qty > 2) FROM orders GROUP BY user_id
SELECT id, GROUP_CONCAT(id) FROM orders JOIN shops USING (shop_id) WHERE id < 9 GROUP BY id WITH ROLLUP
SELECT ID, t.Total FROM (SELECT id, total FROM orders) t ORDER BY 1 LIMIT 2
SELECT id FROM (SELECT id, total + 1 AS more FROM orders) t ORDER BY more, id LIMIT 3
SELECT id FROM orders o WHERE id < 9 AND EXISTS (SELECT COUNT(*) FROM shops s WHERE s.shop_id = o.shop_id AND title = 'shop 2')
SELECT item_id FROM items JOIN (SELECT id + 1 AS id FROM orders WHERE total > 88) o ON o.id = order_id
SELECT shop_id, AVG(total) DIV 1, FLOOR(MAX(total * 2)) FROM orders GROUP BY shop_id
SELECT FLOOR(mean) FROM (SELECT AVG(total) AS mean FROM orders GROUP BY shop_id) t
SELECT CEIL((SELECT AVG(total) FROM orders))
SELECT ID, Total FROM orders WHERE user_id IN (1, 2) ORDER BY id
SELECT shop_id, (SELECT title FROM shops WHERE shop_id = COUNT(*) % 7) FROM orders GROUP BY shop_id
SELECT shop_id, (SELECT COUNT(*) FROM items WHERE order_id < COUNT(*) AND part = o.shop_id) FROM orders o GROUP BY shop_id
SELECT shop_id, (SELECT COUNT(*) FROM items JOIN parts ON items.part = parts.part AND order_id < SUM(1) + o.shop_id) FROM orders o GROUP BY shop_id
SELECT shop_id, (SELECT MAX(item_id) FROM items WHERE item_id < (SELECT 5 FROM DUAL WHERE COUNT(*) > 30)) FROM orders GROUP BY shop_id
WITH c AS (SELECT id, total FROM orders) SELECT a.id FROM c a JOIN c b ON a.id = b.id + 1
WITH c AS (SELECT id, status FROM orders), d AS (SELECT c.id FROM c JOIN c e USING (status) WHERE c.id = e.id + 1) SELECT COUNT(*), (SELECT MAX(id) FROM d), (SELECT MIN(id) FROM c) FROM d
WITH RECURSIVE up AS (SELECT user_id, boss FROM users WHERE user_id > 27 UNION SELECT u.user_id, u.boss FROM users u JOIN up ON u.user_id = up.boss) SELECT user_id FROM up UNION ALL SELECT boss FROM up
WITH c (n) AS (WITH d AS (SELECT id FROM orders JOIN shops USING (shop_id)) SELECT id FROM d WHERE id - 1 IN (SELECT id FROM d)) SELECT GROUP_CONCAT(n ORDER BY n) FROM c WHERE n + 1 IN (SELECT n FROM c)
mysql: SELECT (WITH c AS (SELECT id FROM orders WHERE shop_id = s.shop_id) SELECT COUNT(*) FROM c, c d WHERE c.id < d.id) FROM shops s
WITH c AS (SELECT user_id, name FROM users) SELECT user_id, name, COUNT(*) FROM c GROUP BY user_id
SELECT user_id, name, COUNT(*) FROM (SELECT user_id, name FROM users) d GROUP BY user_id
SELECT id FROM (orders JOIN users ON orders.user_id = users.user_id)
mysql: SELECT id, title FROM ((orders), (shops)) WHERE orders.shop_id = shops.shop_id
SELECT id, title FROM { OJ orders LEFT OUTER JOIN shops ON orders.shop_id = shops.shop_id }
SELECT DISTINCT prefs FROM users
mysql: SELECT id FROM orders FOR UPDATE OF orders
mysql: SELECT id, name FROM orders o JOIN users u USING (user_id) ORDER BY name, id LIMIT 3 FOR UPDATE OF o NOWAIT FOR SHARE OF u
mysql: SELECT id, title FROM orders o JOIN shops s USING (shop_id) FOR SHARE OF s SKIP LOCKED
mysql: TABLE shops
mysql: TABLE orders ORDER BY total, id LIMIT 3 OFFSET 2
mysql: SELECT * FROM (TABLE shops) s WHERE (shop_id, title, land) IN (TABLE shops) UNION ALL TABLE shops
mysql: VALUES ROW((SELECT COUNT(*) FROM orders), 2), ROW(3, 4)
mysql: SELECT id, b FROM orders JOIN (VALUES ROW(1, 'x'), ROW(2, 'y')) v (a, b) ON a = id
mysql: SELECT id FROM orders WHERE id IN ((VALUES ROW(1)) UNION (VALUES ROW(2)))
mysql: VALUES ROW(1) UNION SELECT shop_id FROM orders GROUP BY shop_id
mysql: SELECT name, top.id FROM users u, LATERAL (SELECT id FROM orders o WHERE o.user_id = u.user_id ORDER BY total, id LIMIT 2) top
mysql: SELECT title, n FROM shops s LEFT JOIN LATERAL (SELECT COUNT(*) n FROM orders WHERE shop_id = s.shop_id) c ON TRUE
mysql: SELECT user_id FROM users WHERE 1 MEMBER OF (prefs->'$.tags')
mysql: SELECT JSON_VALUE(prefs, '$.tags[0]' RETURNING UNSIGNED), JSON_VALUE(prefs, '$.no' DEFAULT 'x' ON EMPTY ERROR ON ERROR), prefs->>'$.tags[1]' FROM users
mysql: SELECT shop_id, status, GROUPING(shop_id, status), SUM(total) FROM orders GROUP BY ROLLUP (shop_id, status)
mysql: SELECT user_id, COUNT(*) FROM orders GROUP BY user_id WITH ROLLUP HAVING GROUPING(user_id) OR user_id < 3 ORDER BY GROUPING(user_id) DESC, user_id
mysql: SELECT id, NTH_VALUE(total, 2) FROM FIRST RESPECT NULLS OVER (ORDER BY placed, id), SUM(total) OVER (ORDER BY placed RANGE INTERVAL 1 DAY PRECEDING) FROM orders
mysql: (SELECT user_id FROM users EXCEPT ALL SELECT user_id FROM orders) INTERSECT DISTINCT (SELECT user_id FROM users ORDER BY 1 DESC LIMIT 9)
mysql: ((SELECT id FROM orders ORDER BY id LIMIT 9) ORDER BY id DESC LIMIT 5) ORDER BY id LIMIT 2
mysql: SELECT /*+ MAX_EXECUTION_TIME(9000) INDEX(o by_user) */ user_id, COUNT(DISTINCT note) FROM orders o GROUP BY user_id
mysql: SELECT /*+ SET_VAR(div_precision_increment = 9) */ SUM(total / 7), COUNT(*) FROM orders WHERE id / 7 > 0.14286
mysql: SELECT /*+ SET_VAR(sql_mode = 0) */ shop_id, COUNT(note) FROM orders GROUP BY shop_id
SELECT id FROM orders WHERE MATCH (note) AGAINST ('rush élan') OR total < 2 ORDER BY id LIMIT 9
SELECT COUNT(*) FROM orders WHERE MATCH (note) AGAINST ('gift' IN NATURAL LANGUAGE MODE)
SELECT * FROM orders JOIN shops USING (shop_id) WHERE MATCH (note) AGAINST ('rush') ORDER BY id LIMIT 5
SELECT title FROM shops s WHERE EXISTS (SELECT 1 FROM orders WHERE shop_id = s.shop_id AND total < 20 AND MATCH (note) AGAINST ('rush'))
SELECT item_id FROM items i, parts p WHERE i.part = p.part AND MATCH (brand) AGAINST ('+acme' IN BOOLEAN MODE) ORDER BY MATCH (brand) AGAINST ('acme') DESC, item_id LIMIT 5
SELECT *, MATCH (brand) AGAINST ('acme') > 0 FROM items i LEFT JOIN parts p ON p.part = i.part + 4 WHERE item_id < 20
SELECT i.item_id FROM items i LEFT JOIN parts p ON p.part = i.part + 4 WHERE NOT MATCH (p.brand) AGAINST ('zenith' IN BOOLEAN MODE) AND item_id < 20
SELECT id FROM orders WHERE MATCH note AGAINST ('+rush' IN BOOLEAN MODE)
mysql: SELECT _utf8mb4'a' 'b', id FROM orders WHERE 1 MEMBER ('[1]')
mysql: SELECT ANY_VALUE(shop_id) > -1 OR TRUE, CAST(MAX(id) AS YEAR), CAST(MIN(id) AS FLOAT) FROM orders
SELECT SUM(total) IS NULL  , SUM(id) + COUNT(*) IS TRUE FROM orders
SELECT shop_id, MAX(id) + shop_id , MAX(id) + orders.shop_id FROM orders GROUP BY shop_id
SELECT id, note IS NULL FROM orders ORDER BY id LIMIT 3
mysql: SELECT prefs, COUNT(*) FROM users GROUP BY prefs
mysql: SELECT id FROM orders WHERE note IN (SELECT name FROM users)
mysql: (WITH c AS (SELECT id, note FROM orders) SELECT id, note FROM c GROUP BY id)
mysql: /* a */ ( /* b */ SELECT id, note FROM orders GROUP BY id)
mysql: WITH c AS (TABLE shops) SELECT * FROM c WHERE shop_id > ALL (SELECT shop_id - 3 FROM c) FOR UPDATE
mysql: WITH c AS (SELECT id, RAND() < 2 r FROM orders) TABLE c ORDER BY id LIMIT 2
mysql: SELECT /*+ QB_NAME(a) JOIN_ORDER(s, o) NO_MERGE(d) */ o.id FROM orders o JOIN shops s USING (shop_id) JOIN (SELECT id FROM orders) d USING (id)
mysql: SELECT * FROM orders o WHERE id IN (SELECT /*+ SEMIJOIN(FIRSTMATCH) */ order_id FROM items FOR SHARE OF items) FOR UPDATE OF o
mysql: (SELECT id FROM orders FOR UPDATE OF orders) UNION (SELECT shop_id FROM shops FOR SHARE OF shops)
mysql: SELECT id FROM orders o JOIN lands l ON land = 'de' JOIN parts p ON part = 1 FOR UPDATE OF p
mysql: SELECT d.id FROM (SELECT id FROM orders) d JOIN parts p ON part = 1 FOR UPDATE OF p
mysql: SELECT * FROM (SELECT id, user_id FROM orders) d (a, b) WHERE a < 4
SELECT AVG(total) FROM orders UNION ALL SELECT 1.12345678
SELECT status, AVG(shop_id) FROM orders GROUP BY status UNION SELECT 'all', AVG(total) FROM orders
SELECT AVG(shop_id) FROM orders UNION SELECT 1 UNION ALL SELECT 1.12345678
SELECT * FROM (SELECT id, shop_id + user_id FROM orders) d ORDER BY 1
