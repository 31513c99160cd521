<?php
define('WP_INSTALLING', true);
require __DIR__ . '/config.php';
require ABSPATH . 'wp-admin/includes/upgrade.php';

show('installed', is_blog_installed());
show('administrator', wp_install('A blog', 'admin', 'admin@example.com', false, '', 'secret')['user_id']);
show('tables', $wpdb->get_col('SHOW TABLES'));
// An upgrade compares each table's columns and indexes with those that WordPress wants.
show('to upgrade', dbDelta(wp_get_db_schema(), false));
