<?php
require __DIR__ . '/config.php';

function show_posts($label, $arguments) {
  $query = new WP_Query($arguments);
  $describe = fn($post) => [$post->ID, $post->post_name, $post->post_title, $post->comment_count, $post->rating, $post->details, wp_list_pluck(get_the_tags($post) ?: [], 'name')];
  show($label, [$query->found_posts, $query->max_num_pages, array_map($describe, $query->posts)]);
}

show('login', wp_authenticate('emile@example.com', 'secret')->roles);
show_posts('home', ['posts_per_page' => 4]);
show_posts('second page', ['posts_per_page' => 4, 'paged' => 2]);
foreach (['tea', 'CAFE lait', '"100% of" -walking', '🙂', 'nothing at all'] as $words) show_posts("search for $words", ['s' => $words, 'posts_per_page' => 3]);
show_posts('category and tag', ['category_name' => 'recipes', 'tag' => 'green-tea']);
show_posts('best rated', ['meta_query' => [['key' => 'rating', 'value' => 5, 'compare' => '>', 'type' => 'NUMERIC']], 'meta_key' => 'rating', 'orderby' => 'meta_value_num']);
show_posts('no details', ['meta_query' => [['key' => 'details', 'compare' => 'NOT EXISTS']]]);
show_posts('month', ['year' => 2020, 'monthnum' => 2, 'author_name' => 'emile']);
show_posts('permalink', ['name' => 'notes-on-green-tea-2']);
$post = get_page_by_path('notes-on-green-tea-2', OBJECT, 'post');
show('neighbours', [get_previous_post()->ID, get_next_post(true)->ID]);
show('archives', wp_get_archives(['echo' => false, 'show_post_count' => true]));
show('terms', array_map(fn($term) => [$term->name, $term->count], get_terms(['taxonomy' => ['category', 'post_tag']])));
$describe = fn($comment) => [$comment->comment_ID, $comment->comment_post_ID, $comment->comment_parent, get_comment_meta($comment->comment_ID, 'votes', true)];
show('comments', array_map($describe, get_comments(['number' => 6, 'post_status' => 'publish', 'status' => 'approve'])));
show('comment search', array_map($describe, get_comments(['search' => 'cocoa', 'meta_key' => 'votes', 'orderby' => 'meta_value_num'])));
show('counts', [wp_count_posts(), wp_count_comments(), count_users(), count_user_posts(2)]);
show('authors', wp_list_pluck(get_users(['has_published_posts' => true]), 'user_login'));
show('REST', array_column(rest_do_request(new WP_REST_Request('GET', '/wp/v2/posts'))->data, 'slug'));
echo "done\n";
