SET NAMES utf8mb4;
CREATE TABLE users (
  id INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
  email VARCHAR(100) NOT NULL UNIQUE,
  name VARCHAR(80) CHARACTER SET latin1 NOT NULL COMMENT 'As they spell it',
  domain VARCHAR(100) AS (SUBSTRING_INDEX(email, '@', -1)) VIRTUAL,
  spent DECIMAL(12, 2) NOT NULL DEFAULT 0,
  joined TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3)
) COMMENT 'Customers';
CREATE TABLE profiles (
  user_id INT UNSIGNED PRIMARY KEY,
  photo LONGBLOB,
  token BINARY(16) UNIQUE,
  flags BIT(9),
  settings JSON,
  bio TEXT,
  height FLOAT,
  FOREIGN KEY (user_id) REFERENCES users (id) ON DELETE CASCADE
);
CREATE TABLE orders (
  id BIGINT AUTO_INCREMENT PRIMARY KEY,
  user_id INT UNSIGNED NOT NULL,
  number VARCHAR(20) NOT NULL UNIQUE,
  status ENUM('new', 'paid') NOT NULL DEFAULT 'new',
  total DECIMAL(10, 2) NOT NULL,
  KEY by_status (status, total),
  CONSTRAINT orders_user FOREIGN KEY (user_id) REFERENCES users (id),
  CONSTRAINT not_negative CHECK (total >= 0)
);
CREATE TABLE tags (id INT AUTO_INCREMENT PRIMARY KEY, label VARCHAR(40) NOT NULL UNIQUE);
CREATE TABLE user_tags (
  user_id INT UNSIGNED,
  tag_id INT,
  PRIMARY KEY (user_id, tag_id),
  FOREIGN KEY (user_id) REFERENCES users (id),
  FOREIGN KEY (tag_id) REFERENCES tags (id)
);
CREATE TABLE options (name VARCHAR(40) PRIMARY KEY, value TEXT);

CREATE TRIGGER free_is_paid BEFORE INSERT ON orders FOR EACH ROW SET NEW.status = IF(NEW.total = 0, 'paid', NEW.status);
DELIMITER //
CREATE TRIGGER add_to_spent AFTER INSERT ON orders FOR EACH ROW
BEGIN
  UPDATE users SET spent = spent + NEW.total WHERE id = NEW.user_id;
END//
DELIMITER ;
CREATE VIEW totals AS SELECT u.email, COUNT(*) AS orders, SUM(o.total) AS total FROM users u JOIN orders o ON o.user_id = u.id GROUP BY u.email;
CREATE VIEW big_spenders AS SELECT email FROM totals WHERE total > 1500;

INSERT INTO users (email, name)
  WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500)
  SELECT CONCAT('user', i, '@example.com'), CONCAT('Zoë O''Neil ', i) FROM n;
INSERT INTO profiles
  SELECT id, REPEAT(UNHEX(CONCAT('00FF275C0A0D1A', SHA2(id, 256))), IF(id = 7, 40000, 3)), LEFT(UNHEX(SHA2(id, 256)), 16), id, JSON_OBJECT('mood', '🙂', 'quote', '"\\'),
    IF(id % 2, NULL, 'Line one;\nline two /* not a comment */ -- nor this'), id / 7
  FROM users WHERE id <= 40;
INSERT INTO orders (user_id, number, total)
  WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500)
  SELECT u.i, CONCAT(u.i, '-', n.i), (u.i - 1) * 1.25 FROM n u JOIN n ON n.i <= 4;
INSERT INTO tags (label) VALUES ('new'), ('loyal');
INSERT INTO user_tags SELECT id, id % 2 + 1 FROM users WHERE id % 3 = 0;
INSERT INTO options VALUES ('title', 'A shop'), ('empty', '');
SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO';
INSERT INTO users (id, email, name) VALUES (0, 'nobody@example.com', 'Nobody');
