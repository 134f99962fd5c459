//! What a connection is set to.

use std::time::Duration;

use super::{Mysql, Product};
use crate::db::{Sql, TableLock};

/// The mode is strict, except that it allows the zero dates that old tables have in their rows and defaults. The loader
/// never sends one.
const MODE: &str = "STRICT_ALL_TABLES,STRICT_TRANS_TABLES,ERROR_FOR_DIVISION_BY_ZERO,NO_ENGINE_SUBSTITUTION,\
                    ONLY_FULL_GROUP_BY,NO_AUTO_VALUE_ON_ZERO";
pub const IDLE_SECONDS: u32 = 86_400;
/// The bytes in which MySQL sorts the entries of new indexes, at most and at least.
const SORT_BUFFER: u64 = 64 << 20;
const LEAST_SORT_BUFFER: u64 = 1 << 20;
const SORTED_BYTES_A_ROW: u64 = 64;

impl Mysql {
    /// MySQL clears its whole sort buffer, which takes longer than indexing a small stage does.
    pub(super) fn sort_buffer_for(self, rows: u64) -> Option<TableLock> {
        let bytes = rows.saturating_mul(SORTED_BYTES_A_ROW).max(LEAST_SORT_BUFFER);
        let set = |bytes: u64| vec![format!("SET SESSION innodb_ddl_buffer_size = {bytes}")];
        (self.sizes_sort_buffer && bytes < SORT_BUFFER)
            .then(|| TableLock { take: set(bytes), release: set(SORT_BUFFER) })
    }

    /// These run on every connection, so that no server default changes a result.
    pub(super) fn session_settings(self, lock_wait: Duration) -> [Sql; 3] {
        // Readers queue behind a waiting ALTER, so it gives up after a second and is tried again.
        // MariaDB's ANALYZE would otherwise read every row on some configurations.
        // MySQL's default buffer for index builds makes it sort through many small files.
        // MySQL plans by the statistics of the largest partition, where a member has many versions. It would then choose
        // a skip scan, which reads every current member even to find the highest surrogate key.
        let row_wait = lock_wait.as_secs().clamp(1, 1_000_000) + 1;
        let innodb = format!(
            ", unique_checks = 1, sql_quote_show_create = 1, sql_safe_updates = 0, sql_big_selects = 1, \
             max_sort_length = 4096, lock_wait_timeout = 1, innodb_lock_wait_timeout = {row_wait}"
        );
        let of_product = match self.product {
            Product::Mysql => {
                innodb
                    + &format!(
                        ", max_execution_time = 0 /*!80027 , innodb_ddl_buffer_size = {SORT_BUFFER} */ \
                         /*!80013 , optimizer_switch = 'skip_scan=off' */"
                    )
            }
            // The transaction that commits a batch is idle while the stages are checked.
            Product::Mariadb => {
                innodb
                    + ", max_statement_time = 0, use_stat_tables = 'NEVER', max_error_count = 64, \
                       idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0, \
                       idle_write_transaction_timeout = 0"
            }
            // These limits are in microseconds. A statement would otherwise end after ten seconds.
            Product::OceanBase => format!(
                ", sql_safe_updates = 0, ob_query_timeout = {0}000000, ob_trx_timeout = {0}000000, \
                 ob_trx_lock_timeout = {row_wait}000000",
                IDLE_SECONDS * 365
            ),
            Product::Unknown => Sql::new(),
        };
        let variables = format!(
            "SET SESSION sql_mode = '{MODE}', time_zone = '+00:00', \
             autocommit = 1, sql_select_limit = {}, div_precision_increment = 30, wait_timeout = {IDLE_SECONDS}, \
             net_write_timeout = 3600{of_product}",
            i64::MAX
        );
        [
            "SET NAMES utf8mb4".into(),
            variables,
            "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED".into(),
        ]
    }
}
