<?php
function show($label, $value) {
  echo "$label: ", json_encode($value, JSON_INVALID_UTF8_SUBSTITUTE | JSON_THROW_ON_ERROR), "\n";
}

function run($sql, ...$values) {
  $statement = $GLOBALS['db']->prepare($sql);
  $statement->execute($values);
  return $statement;
}

function pay($from, $to) {
  show('locked', run('SELECT balance FROM users WHERE id IN (?, ?) ORDER BY id FOR UPDATE', $from, $to)->fetchAll());
  run('UPDATE users SET balance = balance + IF(id = ?, -10, 10) WHERE id IN (?, ?)', $from, $from, $to);
}

foreach ([true, false] as $emulated) {
  $db = new PDO('mysql:host=127.0.0.1;dbname=shop;charset=utf8mb4;port=' . getenv('DB_PORT'), 'root', getenv('DB_PASSWORD'), [
    PDO::ATTR_EMULATE_PREPARES => $emulated,
    PDO::ATTR_DEFAULT_FETCH_MODE => PDO::FETCH_ASSOC,
  ]);
  // Laravel opens each connection like this.
  run("set names 'utf8mb4' collate 'utf8mb4_unicode_ci'");
  run("set session sql_mode='ONLY_FULL_GROUP_BY,STRICT_TRANS_TABLES,NO_ZERO_IN_DATE,NO_ZERO_DATE,NO_ENGINE_SUBSTITUTION'");
  $db->exec('use `shop`;');
  $db->exec(file_get_contents($argv[1]));
  show('tables', run('SHOW FULL TABLES')->fetchAll());
  show('columns', run('SHOW FULL COLUMNS FROM orders')->fetchAll());
  show('definition', run('SHOW CREATE TABLE orders')->fetch());
  show('indexes', run('SELECT index_name AS name, GROUP_CONCAT(column_name ORDER BY seq_in_index) AS columns, NOT non_unique AS `unique`
    FROM information_schema.statistics WHERE table_schema = ? AND table_name = ? GROUP BY index_name, non_unique ORDER BY 1', 'shop', 'orders')->fetchAll());

  foreach (['ann', 'bob', 'cy', 'dee', 'émile', 'flo'] as $i => $name) {
    run('INSERT INTO users (email, name, born, photo) VALUES (?, ?, ?, ?)', "$name@example.com", $name, "199$i-02-01 02:03:04.567", "\0\xff'\\$i");
    show('user', $db->lastInsertId());
  }
  $order = $db->prepare('INSERT INTO orders (user_id, number, total, weight) VALUES (:user, :number, :total, :weight)');
  for ($i = 0; $i < 15; $i++) $order->execute(['user' => $i % 5 + 1, 'number' => "N$i", 'total' => $i * 2.5, 'weight' => $i / 7]);

  // A join's column flags depend on MySQL's plan, so these are a lone table's.
  $users = run('SELECT * FROM users WHERE balance > ? ORDER BY id', 0);
  for ($i = 0; $i < $users->columnCount(); $i++) show('column', $users->getColumnMeta($i));
  $users->closeCursor();
  $joined = run('SELECT u.*, HEX(photo), o.total, o.weight FROM users u JOIN orders o ON o.user_id = u.id WHERE total > ? ORDER BY name, total LIMIT 4', 10);
  show('joined', $joined->fetchAll());
  show('spent', run('SELECT name, (SELECT SUM(total) FROM orders WHERE user_id = users.id) AS spent FROM users ORDER BY spent DESC')->fetchAll());

  foreach (['bob', 'bob', 'gus'] as $name) {
    show('upsert', run('INSERT INTO users (email, name) VALUES (?, ?) ON DUPLICATE KEY UPDATE name = VALUES(name)', "$name@example.com", 'Robert')->rowCount());
  }
  run('INSERT INTO users (email, name) VALUES (?, ?) ON DUPLICATE KEY UPDATE id = LAST_INSERT_ID(id)', 'dee@example.com', 'dee');
  show('found', $db->lastInsertId());
  show('replaced', run('REPLACE INTO orders (user_id, number, total) VALUES (?, ?, ?)', 6, 'N0', 1)->rowCount());

  $db->beginTransaction();
  pay(1, 2);
  show('in a transaction', $db->inTransaction());
  $db->commit();
  $db->beginTransaction();
  try {
    pay(3, 4);
    run('INSERT INTO orders (user_id, number, total) VALUES (?, ?, ?)', 999, 'X', 1);
  } catch (PDOException $error) {
    show('failed', $error->errorInfo);
    $db->rollBack();
  }
  show('in a transaction', $db->inTransaction());
  show('deleted', run('DELETE FROM users WHERE name = ?', 'cy')->rowCount());
  show('users', run('SELECT email, name, balance FROM users ORDER BY email')->fetchAll());
  show('orders', run('SELECT number, user_id, total FROM orders ORDER BY number')->fetchAll());
  $db->exec('DROP TABLE orders, users');
}
echo "done\n";
