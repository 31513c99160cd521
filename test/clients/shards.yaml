# One database for every scenario. Each makes the tables that it uses, and they are dropped after it.
database: shop
sources:
  a: ${SOURCE_A}
  b: ${SOURCE_B}
tables:
  users: { shardKey: id, shards: 4 }
  profiles: { shardKey: user_id, shards: 4 }
  orders: { shardKey: user_id, shards: 4 }
  user_tags: { shardKey: user_id, shards: 4 }
  tags: { broadcast: true }

  auth_user: { shardKey: id, shards: 4 }
  auth_user_groups: { shardKey: user_id, shards: 4 }
  auth_user_user_permissions: { shardKey: user_id, shards: 4 }
  django_admin_log: { shardKey: user_id, shards: 4 }
  django_session: { shardKey: session_key, shards: 4 }
  auth_group: { broadcast: true }
  auth_permission: { broadcast: true }
  django_content_type: { broadcast: true }
  shop_profile: { shardKey: user_id, shards: 4 }
  shop_order: { shardKey: user_id, shards: 4 }
  shop_product: { broadcast: true }

  wp_posts: { shardKey: ID, shards: 4 }
  wp_postmeta: { shardKey: post_id, shards: 4 }
  wp_term_relationships: { shardKey: object_id, shards: 4 }
  wp_comments: { shardKey: comment_post_ID, shards: 4 }
  wp_commentmeta: { shardKey: comment_id, shards: 4 }
  wp_users: { shardKey: ID, shards: 4 }
  wp_usermeta: { shardKey: user_id, shards: 4 }
