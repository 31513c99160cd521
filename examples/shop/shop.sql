-- An ordinary shop, which knows nothing of shards.
CREATE TABLE countries (code CHAR(2) PRIMARY KEY, name VARCHAR(40) NOT NULL);

CREATE TABLE customers (
  id BIGINT AUTO_INCREMENT PRIMARY KEY,
  email VARCHAR(100) NOT NULL UNIQUE,
  country CHAR(2) NOT NULL,
  FOREIGN KEY (country) REFERENCES countries (code)
);

CREATE TABLE orders (
  id BIGINT AUTO_INCREMENT PRIMARY KEY,
  customer_id BIGINT NOT NULL,
  placed DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP,
  FOREIGN KEY (customer_id) REFERENCES customers (id)
);

CREATE TABLE order_lines (
  order_id BIGINT NOT NULL,
  item VARCHAR(40) NOT NULL,
  price DECIMAL(8, 2) NOT NULL,
  PRIMARY KEY (order_id, item),
  FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE
);

INSERT INTO countries VALUES ('BR', 'Brazil'), ('CN', 'China'), ('DE', 'Germany');

INSERT INTO customers
WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 500)
SELECT n, CONCAT('customer', n, '@example.com'), ELT(1 + n % 3, 'BR', 'CN', 'DE') FROM numbers;

INSERT INTO orders
SELECT id + 500 * month, id, DATE '2024-01-01' + INTERVAL month MONTH
FROM customers, (SELECT 0 AS month UNION SELECT 1 UNION SELECT 2 UNION SELECT 3) AS months;

INSERT INTO order_lines
SELECT id, item, price + id % 7 FROM orders, (SELECT 'tea' AS item, 4.50 AS price UNION SELECT 'teapot', 21.00) AS items;
