<?php
// Stands in for wp-config.php. Each script that requires it is one request to the site.
define('ABSPATH', "$argv[1]/");
define('WP_CONTENT_DIR', getcwd());
define('DB_HOST', '127.0.0.1:' . getenv('DB_PORT'));
define('DB_NAME', 'shop');
define('DB_USER', 'root');
define('DB_PASSWORD', getenv('DB_PASSWORD'));
define('DB_CHARSET', 'utf8mb4');
define('DB_COLLATE', '');
define('WP_HOME', 'http://blog.invalid');
define('WP_SITEURL', WP_HOME);
define('WP_HTTP_BLOCK_EXTERNAL', true);
define('DISABLE_WP_CRON', true);
define('AUTOMATIC_UPDATER_DISABLED', true);
define('WP_DISABLE_FATAL_ERROR_HANDLER', true);
define('SAVEQUERIES', true);
$table_prefix = 'wp_';
$_SERVER += ['HTTP_HOST' => 'blog.invalid', 'SERVER_NAME' => 'blog.invalid', 'REQUEST_URI' => '/', 'REMOTE_ADDR' => '127.0.0.1'];

// The site sends no request, not even to itself, and no mail.
require ABSPATH . 'wp-includes/plugin.php';
add_filter('pre_http_request', fn() => new WP_Error('blocked', 'The tests make no requests'));
add_filter('pre_wp_mail', fn() => true);

function show($label, $value) {
  echo "$label: ", json_encode($value, JSON_THROW_ON_ERROR), "\n";
}

// WordPress carries on after a failed statement, so each one is printed.
add_filter('log_query_custom_data', function ($data, $sql) {
  $connection = $GLOBALS['wpdb']->dbh;
  if ($connection->errno) show('failed', [$sql, $connection->error]);
  return $data;
}, 10, 2);

require ABSPATH . 'wp-settings.php';
