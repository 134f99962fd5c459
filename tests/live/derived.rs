//! Tables whose queries read other tables of the warehouse.

use crate::harness::*;

/// Each tree's sales less its returns. It reads two facts and a dimension, and looks that up again.
pub const NET: &str = "SELECT x.sold_on, t.id AS tree_id, SUM(x.amount) AS net FROM (
    SELECT sold_on, tree_sk, amount FROM fact_sale WHERE sold_on >= :from AND sold_on < :to UNION ALL
    SELECT sold_on, tree_sk, -amount FROM fact_back WHERE sold_on >= :from AND sold_on < :to) x
    JOIN dim_tree t ON t.tree_sk = x.tree_sk GROUP BY x.sold_on, t.id";

/// A running total, which reads its own day before.
pub const BALANCE: &str = "SELECT :from AS sold_on,
    COALESCE((SELECT SUM(net) FROM fact_net WHERE sold_on = :from), 0)
    + COALESCE((SELECT SUM(total) FROM fact_balance WHERE sold_on = :from - INTERVAL '1' DAY), 0) AS total FROM dual";

/// Whether each tree that has sold on the day has sold well.
pub const GRADES: &str = "SELECT t.id, CASE WHEN SUM(s.amount) > 10 THEN 'good' ELSE 'poor' END AS grade
    FROM fact_sale s JOIN dim_tree t ON t.tree_sk = s.tree_sk WHERE s.sold_on = :from GROUP BY t.id";

/// The plainest derived fact.
pub const TURNOVER: &str = "
    [fact.fact_turnover]
    source.query = 'select sold_on, sum(amount) as total from fact_sale where sold_on = :from group by sold_on'
    date = 'sold_on'
    columns = { sold_on = 'date', total = 'decimal(12,2)' }\n";

pub fn with_net(star: Star, returns: Star) -> String {
    let fact = returns.whole().replace(&returns.only_dimension(), "");
    let returns =
        fact.replace("fact_sale", "fact_back").replace("agg_sale", "agg_back").replace("sales/", "back/");
    format!(
        "{}{returns}
         [fact.fact_net]
         source = {{ query = \"\"\"{NET}\"\"\" }}
         date = 'sold_on'
         key = ['tree_sk']
         checks = [{{ rule = 'net < 1000' }}]
         columns = {{ sold_on = 'date', tree_sk = {{ lookup = 'dim_tree', on = ['tree_id'] }}, net = 'decimal(12,2)' }}\n",
        star.whole()
    )
}

pub fn balance() -> String {
    format!(
        "[fact.fact_balance]
         source = {{ query = \"\"\"{BALANCE}\"\"\" }}
         date = 'sold_on'
         columns = {{ sold_on = 'date', total = 'decimal(12,2)' }}\n"
    )
}

/// A derived dimension, and a fact from the sales' files that looks it up.
pub fn grades() -> String {
    format!(
        "[dimension.dim_grade]
         source = {{ query = \"\"\"{GRADES}\"\"\", mode = 'changes' }}
         key = ['id']
         surrogate_key = 'grade_sk'
         scd = 2
         columns = {{ id = 'int', grade = 'varchar(4)' }}

         [fact.fact_graded]
         source = {{ path = 'sales/{{date}}.csv' }}
         date = 'sold_on'
         columns = {{ sold_on = 'date', sale_id = 'int', grade_sk = {{ lookup = 'dim_grade', on = ['tree_id'] }} }}\n"
    )
}

pub fn kpis() -> String {
    with_net(STAR, STAR) + &balance()
}

impl Warehouse {
    /// Rows are `sale_id,tree_id,amount`.
    pub fn returns(&self, day: &str, rows: &[&str]) -> &Self {
        let rows: String = rows.iter().map(|row| format!("{day},{row}\n")).collect();
        self.write(&format!("back/{day}.csv"), &format!("sold_on,sale_id,tree_id,amount\n{rows}"));
        self
    }

    #[track_caller]
    fn has_net(&self, expected: &[&str]) {
        self.has("select sold_on, name, net from fact_net left join dim_tree using (tree_sk)", expected);
    }

    #[track_caller]
    fn has_balances(&self, expected: &[&str]) {
        self.has("select sold_on, total from fact_balance", expected);
    }

    #[track_caller]
    fn has_statuses(&self, table: &str, expected: &[&str]) {
        self.has(
            &format!("select business_day, status from flatload_days where table_name = '{table}'"),
            expected,
        );
    }
}

pub fn three_days(w: &Warehouse) -> &Warehouse {
    w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10"]).returns(D1, &["1,7,1"]);
    w.trees(D2, &["7,elm"]).sales(D2, &["1,7,20"]).returns(D2, &["1,7,2"]);
    w.trees(D3, &["7,elm"]).sales(D3, &["1,7,30"]).returns(D3, &["1,7,3"])
}

#[test]
fn derived_tables_see_the_day_and_follow_corrections_rollbacks_and_replays() {
    let monthly = Star { partition: "month", ..STAR };
    on_each_back_end(&(with_net(monthly, monthly) + &balance()), |w| {
        three_days(w).range(D1, D3).ends("ok");
        w.has_net(&["D1|oak|9", "D2|elm|18", "D3|elm|27"]);
        w.has_balances(&["D1|9", "D2|27", "D3|54"]);
        w.range(D1, D3).notes("already loaded from the same input");

        let before = w.contents();
        w.sales(D1, &["1,7,110"]).does("run --date D1 --only fact_sale");
        w.has_net(&["D1|oak|109", "D2|elm|18", "D3|elm|27"]);
        w.has_balances(&["D1|109", "D2|127", "D3|154"]);
        w.rollback();
        assert_eq!(w.contents(), before);
        w.has_statuses("fact_balance", &["D1|complete", "D2|complete", "D3|complete"]);

        w.trees(D2, &["7,ash"]).does("replay --from D1");
        w.has_net(&["D1|oak|109", "D2|ash|18", "D3|elm|27"]);
        w.has_balances(&["D1|109", "D2|127", "D3|154"]);
        w.verifies();
    });
}

#[test]
fn a_refusal_leaves_the_inputs_loaded_and_holds_up_only_what_is_built_on_the_day() {
    on_each_back_end(&kpis(), |w| {
        three_days(w).load(D1);
        w.sales(D1, &["1,7,5000"]).tries("run --date D1").ends("refused").says(&["fact_net", "net < 1000"]);
        w.has_totals(&["D1|5000|1"]);
        w.has_net(&["D1|oak|9"]);
        w.has_statuses("fact_net", &["D1|failed"]);
        assert_eq!(w.does("status").json()["tables"]["fact_net"]["failed"].as_array().map(Vec::len), Some(1));

        w.sales(D1, &["1,7,10"]).load(D1);
        w.sales(D2, &["1,7,5000"]).tries("run --date D2").ends("refused");
        w.tries("run --date D3").ends("refused").says(&["fact_balance", "waits for fact_net on"]);
        w.has_statuses("fact_net", &["D1|complete", "D2|failed", "D3|complete"]);
        w.has_balances(&["D1|9"]);
        w.sales(D2, &["1,7,20"]).does("run --missing");
        w.has_balances(&["D1|9", "D2|27", "D3|54"]);
        w.verifies();
    });
}

#[test]
fn a_rerun_of_a_dimension_leaves_no_derived_row_without_its_member() {
    on_each_back_end(&kpis(), |w| {
        three_days(w).range(D1, D2).ends("ok");
        let before = w.contents();
        w.trees(D2, &["7,oak"])
            .is_refused("run --date D2 --except fact_net")
            .says(&["takes back key", "fact_net"]);
        w.sales(D2, &["1,7,5000"]).tries("run --date D2").ends("refused");
        w.has_net(&["D1|oak|9"]);
        w.has_statuses("fact_net", &["D1|complete", "D2|failed"]);
        w.verifies();
        w.rollback();
        assert_eq!(w.contents(), before);
        w.sales(D2, &["1,7,20"]).load(D2);
        w.has_net(&["D1|oak|9", "D2|oak|18"]);
        w.verifies();
    });
}

#[test]
fn a_retry_and_a_day_that_becomes_empty_are_followed() {
    let tolerant = Star { sales: "max_rejects = 1, allow_empty = true", ..STAR };
    on_each_back_end(&(with_net(tolerant, tolerant) + &balance()), |w| {
        three_days(w).sales(D1, &["1,7,10", "2,8,5"]).trees(D2, &["7,elm", "8,box"]).range(D1, D2).ends("ok");
        w.sales(D2, &[]).returns(D2, &[]).load(D2);
        w.has_balances(&["D1|9", "D2|9"]);
        w.write(
            "flatload.toml",
            &w.read("flatload.toml")
                .replace("on = ['tree_id'] }, net", "on = ['tree_id'], missing = 'unknown' }, net"),
        );
        w.init().does("rejects retry");
        w.has_balances(&["D1|14", "D2|14"]);
    });
}

#[test]
fn a_derived_dimension_gets_its_history_mended_with_its_facts() {
    on_each_back_end(&(STAR.whole() + &grades()), |w| {
        let graded =
            "select sold_on, grade, valid_from from fact_graded left join dim_grade using (grade_sk)";
        three_days(w).range(D1, D3).ends("ok");
        w.has(graded, &["D1|poor|D1", "D2|good|D2", "D3|good|D2"]);
        // The day's grades stay as they were, so this can still be undone.
        w.sales(D2, &["1,7,25"]).does("run --date D2 --only fact_sale");
        w.rollback();
        w.sales(D3, &["1,7,3"]).does("run --date D3 --only fact_sale");
        w.has(graded, &["D1|poor|D1", "D2|good|D2", "D3|poor|D3"]);
        w.sales(D2, &["1,7,2"]).does("run --date D2 --only fact_sale").notes("cannot be rolled back");
        w.has(graded, &["D1|poor|D1", "D2|poor|D1", "D3|poor|D1"]);
        w.has_statuses("dim_grade", &["D1|complete", "D2|complete", "D3|complete"]);
        w.verifies();
    });
}

#[test]
fn days_are_not_taken_back_if_their_rows_could_not_come_again() {
    let from_staging = "query = 'select * from sales where sold_on >= :from and sold_on < :to'";
    let joined = "[fact.fact_named]
        source.query = 'select sold_on, name from sales join dim_tree on id = tree_id where sold_on = :from'
        date = 'sold_on'
        columns = { sold_on = 'date', name = 'varchar(5)' }";
    let graded = grades().replace("path = 'sales/{date}.csv'", from_staging);
    for (table, sections, command) in
        [("fact_graded", &*graded, "run --date D1"), ("fact_named", joined, "replay --from D1")]
    {
        on_each_back_end(&(STAR.whole() + sections), |w| {
            w.create_feeds().feed(D1, &[], &["1, 7, 1"]).feed(D2, &[], &["1, 7, 1"]).feed(
                D3,
                &[],
                &["1, 7, 1"],
            );
            three_days(w).range(D1, D3).ends("ok");
            let rows = w.rows(&format!("select * from {table}"));
            w.feed(D2, &[], &[]).sales(D1, &["1,7,50"]);
            w.tries(command).ends("refused").says(&[table, D2]);
            w.has(&format!("select * from {table}"), &borrowed(&rows));
        });
    }
}

#[test]
fn catching_up_goes_on_where_a_range_has_left_an_input_behind() {
    let count = "[fact.fact_count]
        source.query = 'select :from as sold_on, count(*) as trees from dim_tree'
        date = 'sold_on'
        columns = { sold_on = 'date', trees = 'int' }";
    let file = STAR.only_dimension() + &Star { partition: "month", ..STAR }.only_fact() + count;
    on_each_back_end(&file, |w| {
        three_days(w).trees(D2, &["7,sequoia"]).trees(D3, &["7,ash"]).range(D1, D3).ends("refused");
        // On Oracle the rows of `fact_count` stay in the server, which makes every batch one day.
        w.has("select count(*) from fact_sale", &[w.either("3", "1")]);
        w.trees(D2, &["7,elm"]).does("run --missing");
        w.has("select * from fact_count", &["D1|1", "D2|2", "D3|3"]);
    });
}

#[test]
fn a_dimension_of_the_present_follows_on_its_newest_day() {
    let file = STAR.whole()
        + "[dimension.dim_best]
           source = { query = 'SELECT sale_id, MAX(amount) AS best FROM fact_sale GROUP BY sale_id' }
           key = ['sale_id']
           surrogate_key = 'best_sk'
           scd = 2
           columns = { sale_id = 'int', best = 'decimal(12,2)' }";
    on_each_back_end(&file, |w| {
        three_days(w).range(D1, D3).ends("ok");
        w.has("select best, valid_from from dim_best", &["10|D1", "20|D2", "30|D3"]);
        w.sales(D1, &["1,7,99"]).load(D1);
        w.has("select best, valid_from from dim_best", &["10|D1", "20|D2", "99|D3"]);
    });
}

#[test]
fn a_table_that_the_file_leaves_out_is_incomplete_until_it_has_followed() {
    on_each_back_end(&kpis(), |w| {
        three_days(w).range(D1, D2).ends("ok");
        let whole = w.read("flatload.toml");
        w.write("flatload.toml", &whole.replace(&balance(), ""));
        w.sales(D1, &["1,7,11"]).load(D1);
        w.has_statuses("fact_balance", &["D1|incomplete", "D2|complete"]);
        w.write("flatload.toml", &whole);
        w.load(D3);
        w.has_balances(&["D1|10", "D2|28", "D3|55"]);
    });
}

#[test]
fn a_table_behind_a_view_needs_after_and_plan_says_what_reads_more_than_its_day() {
    let file = |after: &str| {
        STAR.whole()
            + &format!(
                "[fact.fact_copy]
                 source = {{ query = 'SELECT sold_on, amount FROM sold WHERE sold_on = :from' }}
                 date = 'sold_on'
                 {after}
                 columns = {{ sold_on = 'date', amount = 'decimal(12,2)' }}"
            )
    };
    on_each_server(&file(""), |w| {
        w.execute("create view sold as select sold_on, amount from fact_sale");
        three_days(w).is_refused("run --date D1").says(&["after = [\"fact_sale\"]"]);
        w.write(
            "flatload.toml",
            &w.read("flatload.toml").replace("[fact.fact_copy]", "[fact.fact_copy]\nafter = 'fact_sale'"),
        );
        w.load(D1);
        w.has("select amount from fact_copy", &["10"]);
        let choices = w.does("plan --date D2").json()["choices"].to_string();
        assert!(
            choices.contains("after fact_sale") && choices.contains("reads more than its day"),
            "{choices}"
        );
        assert!(w.tries("doctor").json().to_string().contains("fact_copy reads more than its day"));
        w.execute("drop view sold");
    });
}

#[test]
fn a_circle_is_refused_by_name() {
    let circle = kpis().replace("FROM fact_back WHERE", "FROM fact_balance WHERE");
    let plan = ["plan", "--date", D1, "--dialect", "mysql"];
    crate::common::with_file(circle, &plan).exits(2).says(&["fact_net needs fact_balance needs fact_net"]);
    let elsewhere = kpis().replace("FROM fact_back WHERE", "FROM archive.fact_balance WHERE");
    crate::common::with_file(elsewhere, &plan).exits(0);
}

#[test]
fn the_example_derives_a_kpi_from_a_staging_schema() {
    let file = include_str!("../../schemas/footfall/flatload.toml");
    on_each(servers_with_accounts(), |server| {
        let w = &Warehouse::new(server, file);
        // On MySQL a schema is a database, and on Oracle a user.
        let other = &Warehouse::new(server, "");
        let owner = w.is_oracle().then(|| Account::new(w, Account::PASSWORD, "create table"));
        let staging = owner.as_ref().map_or(other.schema(), |owner| owner.name);
        let session = owner.as_ref().map_or_else(|| w.reader(), Account::session);
        let script =
            include_str!("../../schemas/footfall/staging.sql").replace("stg.", &format!("{staging}."));
        script.trim().split_terminator(';').for_each(|sql| session.execute(sql).unwrap());
        for table in ["stores", "receipts", "door_counts"].into_iter().filter(|_| w.is_oracle()) {
            session.execute(&format!("grant select on {table} to {}", w.schema())).unwrap();
        }
        let does = |line: &str| w.does(&format!("{line} --var STAGING={staging}"));
        let kpi = "select store_no, visitors, buyers, revenue, conversion from fact_conversion";
        does("init");
        does("plan --date 2024-03-25").prints(&["fact_conversion"]);
        does("run --date 2024-03-25 --except fact_visits").notes("fact_conversion: left out too");
        does("run --missing").counts("fact_conversion", [2, 0, 0]);
        does("run --date 2024-03-25").counts("fact_receipts", [4, 1, 0]).counts("fact_conversion", [2, 0, 0]);
        does("rejects list").prints(&["dim_store"]);
        w.has(kpi, &["1|12|3|275|0.25", "2|3|1|42|0.3333"]);
        session.execute(&format!("update {staging}.receipts set store_no = 2 where store_no = 9")).unwrap();
        does("run --date 2024-03-25 --only fact_receipts");
        w.has(kpi, &["1|12|3|275|0.25", "2|3|2|55|0.6667"]);
        does("verify --all");
    });
}

#[test]
fn a_query_that_could_read_its_own_rows_of_the_day_is_refused() {
    let plan = ["plan", "--date", D1, "--dialect", "mysql"];
    let whole_history = kpis().replace("WHERE sold_on = :from - INTERVAL '1' DAY", "WHERE sold_on < :to");
    crate::common::with_file(whole_history, &plan).exits(2).says(&["fact_balance", "sold_on < :from"]);
    let after_itself = kpis().replace("[fact.fact_balance]", "[fact.fact_balance]\nafter = 'fact_balance'");
    crate::common::with_file(after_itself, &plan).exits(2).says(&["cannot come after itself"]);
    let current_rows = tally().replace("valid_from < :from AND valid_to >= :from", "valid_to > :from");
    crate::common::with_file(current_rows, &plan)
        .exits(2)
        .says(&["valid_from < :from AND valid_to >= :from"]);
    crate::common::with_file(tally().replace("scd = 2", "scd = 1"), &plan).exits(2).says(&["from the facts"]);

    let through_a_view = kpis().replace("FROM fact_balance WHERE", "FROM balances WHERE");
    on_each_server(&through_a_view, |w| {
        w.execute("create view balances as select * from fact_balance");
        three_days(w)
            .is_refused("run --date D1")
            .says(&["fact_balance", "name the table in the query itself"]);
        w.execute("drop view balances");
    });
}

/// A dimension that adds each day's sales to its own version of the day before.
fn tally() -> String {
    STAR.only_fact()
        + "[dimension.dim_tally]
           source.mode = 'changes'
           source.query = \"\"\"SELECT s.tree_id AS id, SUM(s.amount) + COALESCE(MAX(t.total), 0) AS total FROM fact_sale s
               LEFT JOIN dim_tally t ON t.id = s.tree_id AND valid_from < :from AND valid_to >= :from
               WHERE s.sold_on = :from GROUP BY s.tree_id\"\"\"
           key = ['id']
           surrogate_key = 'tally_sk'
           scd = 2
           columns = { id = 'int', total = 'decimal(12,2)' }"
}

#[test]
fn a_dimension_that_builds_on_its_day_before_counts_no_day_twice() {
    on_each_back_end(&tally(), |w| {
        let totals = "select valid_from, total from dim_tally";
        three_days(w).range(D1, D3).ends("ok");
        w.sales(D3, &["1,7,31"]).load(D3);
        w.has(totals, &["D1|10", "D2|30", "D3|61"]);
        w.sales(D2, &["1,7,25"]).load(D2);
        w.has(totals, &["D1|10", "D2|35", "D3|66"]);
    });
}

#[test]
fn a_view_beside_the_table_itself_needs_after_and_has_later_days_follow() {
    let file = STAR.only_fact()
        + "[fact.fact_share]
           source.query = 'select s.sold_on, r.total from fact_sale s join running r on r.sold_on = s.sold_on where s.sold_on = :from'
           date = 'sold_on'
           columns = { sold_on = 'date', total = 'decimal(12,2)' }\n";
    on_each_server(&file, |w| {
        w.execute(
            "create view running as select a.sold_on, sum(b.amount) as total
             from fact_sale a join fact_sale b on b.sold_on <= a.sold_on group by a.sold_on",
        );
        three_days(w).is_refused("run --date D1").says(&["after = [\"fact_sale\"]"]);
        w.write("flatload.toml", &(w.read("flatload.toml") + "\nafter = 'fact_sale'"));
        w.range(D1, D2).ends("ok");
        w.sales(D1, &["1,7,11"]).load(D1);
        w.has("select * from fact_share", &["D1|11", "D2|31"]);
        w.execute("drop view running");
    });
}

#[test]
fn a_placeholder_that_is_filled_reaches_the_readers_of_its_dimension_and_of_what_groups_by_it() {
    let reader = |name: &str, query: &str| {
        format!(
            "[fact.{name}]
             source.query = '{query}'
             date = 'sold_on'
             columns = {{ sold_on = 'date', name = 'varchar(5)' }}\n"
        )
    };
    let file = Star { missing: "infer", trees: "mode = 'changes'", ..STAR }.whole()
        + "[aggregate.agg_name]
           from = 'fact_sale'
           group_by = ['tree_sk.name']
           measures = { revenue = 'sum(amount)' }\n"
        + &reader("fact_grouped", "select sold_on, name from agg_name where sold_on = :from")
        + &reader(
            "fact_joined",
            "select sold_on, name from fact_sale join dim_tree using (tree_sk) where sold_on = :from",
        );
    on_each_back_end(&file, |w| {
        w.trees(D1, &["7,oak"]).sales(D1, &["1,8,10"]).load(D1);
        w.trees(D2, &["8,elm"]).sales(D2, &["1,7,20"]).load(D2);
        for table in ["fact_grouped", "fact_joined"] {
            w.has(&format!("select * from {table}"), &["D1|elm", "D2|oak"]);
        }
        w.rollback();
        w.has("select count(name) from fact_joined", &["0"]);
    });
}

#[test]
fn a_history_is_not_taken_back_if_its_facts_would_lack_their_members() {
    let of_large_sales =
        grades().replace("WHERE s.sold_on = :from", "WHERE s.sold_on = :from AND s.amount > 5");
    on_each_back_end(&(STAR.whole() + &of_large_sales), |w| {
        three_days(w)
            .sales(D1, &["1,7,10", "2,8,10"])
            .trees(D1, &["7,oak", "8,box"])
            .range(D1, D3)
            .ends("ok");
        let before = w.contents();
        w.sales(D1, &["1,7,10", "2,8,1"])
            .tries("run --date D1 --only fact_sale")
            .ends("refused")
            .says(&["fact_graded"]);
        w.has("select count(*) from fact_graded", &["4"]);
        w.rollback();
        assert_eq!(w.contents(), before);
    });
}

#[test]
fn the_same_command_tries_a_refused_follower_again() {
    on_each_back_end(&kpis(), |w| {
        three_days(w).load(D1);
        w.sales(D1, &["1,7,5000"]);
        for _ in 0..2 {
            w.tries("run --date D1 --only fact_sale").ends("refused").says(&["net < 1000"]);
        }
    });
}

#[test]
fn an_aggregate_that_a_view_serves_is_read_like_a_table() {
    let file = Star { scd: 1, ..STAR }.whole()
        + "[aggregate.agg_name]
           from = 'fact_sale'
           group_by = ['tree_sk.name']
           measures = { revenue = 'sum(amount)' }
           [fact.fact_named]
           source.query = 'select sold_on, name, revenue from agg_name where sold_on = :from'
           after = 'dim_tree'
           date = 'sold_on'
           columns = { sold_on = 'date', name = 'varchar(5)', revenue = 'decimal(12,2)' }";
    on_each_back_end(&file, |w| {
        three_days(w).load(D1);
        w.has("select * from fact_named", &["D1|oak|10"]);
    });
}
