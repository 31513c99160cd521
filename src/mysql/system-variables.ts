import { mysqlError } from './errors.js';
import type { Flavor } from './flavor.js';

/** They mean the same for a statement in many steps, so every connection that a session borrows takes them. */
const passedOn = anyOf(`time_zone timestamp foreign_key_checks check_constraint_checks sql_safe_updates sql_notes
  note_verbosity sql_warnings sql_big_selects max_join_size sql_buffer_result big_tables group_concat_max_len
  div_precision_increment lc_time_names default_week_format block_encryption_mode default_regex_flags max_sort_length
  cte_max_recursion_depth max_recursive_iterations max_sp_recursion_depth windowing_use_high_precision
  innodb_lock_wait_timeout lock_wait_timeout innodb_strict_mode explicit_defaults_for_timestamp sql_require_primary_key
  (default_)?storage_engine information_schema_stats_expiry explain_(json_)?format(_version)? end_markers_in_json
  \\w+_buffer_size \\w+_table_size \\w+_alloc_block_size \\w+_prealloc_size optimizer_(?!trace)\\w+ join_cache_level
  eq_range_index_dive_limit range_optimizer_max_mem_size max_length_for_sort_data internal_tmp_mem_storage_engine
  restrict_fk_on_non_standard_key regexp_\\w+_limit max_points_in_geometry alter_algorithm
  old_alter_table innodb_ft_\\w+ log_slow_\\w+ in_predicate_conversion_threshold use_stat_tables long_query_time min_examined_row_limit innodb_parallel_read_threads`);

/** The router acts on these itself, or they only allow a server something that it need not do. */
const keptByRouter = anyOf(`sql_mode autocommit (transaction|tx)_(isolation|read_only) last_insert_id identity
  character_set_(client|results|connection) collation_connection sql_select_limit max_execution_time max_statement_time
  (wait|interactive|net_read|net_write)_timeout session_track_\\w+ unique_checks sql_quote_show_create lc_messages
  terminology_use_previous query_cache_type low_priority_updates max_error_count`);

/** A `fixed` one may be set only to the value that it has. */
export function treatmentOf(name: string): 'passed on' | 'kept' | 'fixed' {
  return passedOn.test(name) ? 'passed on' : keptByRouter.test(name) ? 'kept' : 'fixed';
}

/** Whether a statement's result can have other types under it, or be rejected. */
export function bearsOnPlans(name: string): boolean {
  return !/^@|^(time_zone|timestamp|foreign_key_checks|sql_notes)$|_timeout$/.test(name);
}

/** As SQL. MySQL turns these checks off when they are set to DEFAULT, though they are on in a new session. */
export function defaultOf(name: string): string {
  return /^(foreign_key|unique|check_constraint)_checks$/.test(name) ? `@@GLOBAL.${name}` : 'DEFAULT';
}

export interface TimeLimit {
  readonly ms: number;
  readonly onlySelects: boolean;
  readonly error: () => Error;
}

/** The limit that a session's variables put on each statement. */
export function timeLimitOf({ product }: Flavor, valueOf: (name: string) => unknown): TimeLimit | undefined {
  const onlySelects = product === 'mysql';
  const ms = onlySelects ? Number(valueOf('max_execution_time')) : Number(valueOf('max_statement_time')) * 1000;
  const error = (): Error =>
    onlySelects
      ? mysqlError('ER_QUERY_TIMEOUT', 'Query execution was interrupted, maximum statement execution time exceeded')
      : mysqlError('ER_STATEMENT_TIMEOUT', 'Query execution was interrupted (max_statement_time exceeded)');
  // Node's timers take no more.
  return ms > 0 ? { ms: Math.min(ms, 2 ** 31 - 1), onlySelects, error } : undefined;
}

function anyOf(names: string): RegExp {
  return new RegExp(`^(${names.trim().split(/\s+/).join('|')})$`);
}
