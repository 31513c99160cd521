<?php
require __DIR__ . '/config.php';
require ABSPATH . 'wp-admin/includes/admin.php';

$author = wp_insert_user(['user_login' => 'émile', 'user_pass' => 'secret', 'user_email' => 'emile@example.com', 'role' => 'editor']);
wp_set_current_user($author);
$categories = [wp_create_category('Recipes'), wp_create_category('Travel')];
$posts = [];
for ($i = 0; $i < 12; $i++) {
  $drink = ['green tea', 'café au lait', 'cocoa ☕🙂'][$i % 3];
  $posts[] = $post = wp_insert_post([
    'post_title' => "Notes on $drink",
    'post_content' => "It's day $i, and 100% of it went on " . ($i % 2 ? 'tea' : 'walking'),
    'post_status' => $i == 11 ? 'draft' : 'publish',
    'post_date' => sprintf('2020-%02d-%02d 12:00:00', $i % 4 + 1, $i + 1),
    'post_category' => [$categories[$i % 2]],
    'tags_input' => [$drink, 'diary'],
    'meta_input' => ['rating' => $i * 7 % 12, 'details' => ['cups' => $i]],
  ], true);
  $parent = 0;
  for ($j = 0; $j < $i % 3; $j++) {
    $parent = wp_insert_comment([
      'comment_post_ID' => $post,
      'comment_parent' => $parent,
      'comment_author' => "Reader $j",
      'comment_content' => "I like $drink",
      'comment_date' => sprintf('2020-06-%02d 12:00:%02d', $i + 1, $j),
      'comment_meta' => ['votes' => $i + $j],
    ]);
  }
}
show('posts', $posts);
show('edited', wp_update_post(['ID' => $posts[0], 'post_content' => 'Now about oolong tea']));
show('revisions', count(wp_get_post_revisions($posts[0])));
show('meta', [update_post_meta($posts[1], 'rating', 20), update_post_meta($posts[1], 'rating', 20), delete_post_meta($posts[2], 'details')]);
show('comment moved', wp_update_comment(['comment_ID' => 2, 'comment_post_ID' => $posts[3]]));
wp_update_comment_count($posts[1]);
show('trashed', wp_trash_post($posts[4])->ID);
show('deleted', wp_delete_post($posts[5], true)->ID);
stick_post($posts[6]);
set_transient('weather', 'fine', -1);
delete_expired_transients(true);
show('transients', $wpdb->get_col("SELECT option_name FROM wp_options WHERE option_name LIKE '%weather'"));
