//! What a server's own settings, and the habits of its tables, must not change.

use super::*;

const DAILY_FACT: &str =
    "create table fact_sale (sold_on date not null, sale_id number(10) not null, tree_id number(10),
    amount number(12,2)) partition by range (sold_on) interval (numtodsinterval(1, 'DAY'))
    (partition early values less than (date '2024-01-01'))";
const OF_THE_FACT: &str = "GATHER_TABLE_STATS('\"FLATLOAD\"', '\"FACT_SALE\"'";

#[test]
fn a_server_that_forbids_optional_session_settings_is_loaded() {
    after_the_first_day(NO_GRACE, |w| {
        let forbidden = ["QUERY_REWRITE_ENABLED", "APPROX_FOR", "OPTIMIZER_IGNORE"];
        w.survives("run --date D2", &forbidden.map(|setting| Fault::on(setting, Fail(1031)).always()));
        w.has_sold(&BOTH_DAYS);
    });
}

#[test]
fn verify_trusts_no_declared_key_on_any_connection() {
    after_the_first_day(NO_GRACE, |w| {
        let enforced = "ALTER SESSION SET QUERY_REWRITE_INTEGRITY = ENFORCED";
        let sent = w.sends("verify --all");
        let connections = sent.statements.iter().map(|statement| statement.connection).max().unwrap();
        assert_eq!(sent.count(enforced), connections as usize);
        w.watch("verify --all", &[Fault::on(enforced, Fail(1031)).always()]).outcome.ends("failed");
    });
}

#[test]
fn statistics_that_are_not_incremental_or_are_locked_are_left_to_the_dba() {
    for (call, note) in [
        ("null", "table-wide statistics are not gathered"),
        ("dbms_stats.lock_table_stats(user, 'fact_sale')", "statistics are locked"),
    ] {
        on_oracle(&STAR.only_fact(), NO_GRACE, |w| {
            w.runs(DAILY_FACT);
            w.execute(&format!("begin {call}; end;"));
            w.init().with_three_days();
            let sent = w.sends("run --date D1");
            assert_eq!([OF_THE_FACT, "INCLUDING INDEXES"].map(|text| sent.count(text)), [0, 2]);
            sent.outcome.notes(note);
            w.does("plan --date D2").never_shows("'\\\"FACT_SALE\\\"', cascade");
            w.does("maintain");
        });
    }
}

#[test]
fn doctors_remedy_brings_the_table_wide_statistics_back() {
    on_oracle(&STAR.only_fact(), NO_GRACE, |w| {
        w.runs(DAILY_FACT);
        super::adoption::finds_and_cures(w.init().with_three_days(), &["whole_table_statistics"]);
        assert_eq!(w.sends("run --date D1").count(OF_THE_FACT), 1);
    });
}

fn add_a_day_with_a_stray_time(w: &Warehouse) {
    w.runs(DAILY_FACT);
    for (sale, time) in [(1, "00:00"), (2, "00:00"), (3, "10:00"), (4, "00:00")] {
        w.runs(&format!("insert into fact_sale values (timestamp 'D1 {time}:00', {sale}, 7, 1)"));
    }
}

#[test]
fn rows_with_a_time_of_day_in_a_date_count_on_their_day() {
    on_oracle(&STAR.only_fact(), NO_GRACE, |w| {
        add_a_day_with_a_stray_time(w);
        w.init().does("migrate --apply");
        w.has("select rows_held from flatload_loads where table_name = 'fact_sale'", &["4"]);
        w.execute("delete from fact_sale where sale_id = 1");
        w.tries("verify --all").ends("found");
    });
}

#[test]
fn changes_do_not_take_the_times_out_of_a_date() {
    on_oracle(&CHANGES.only_fact(), NO_GRACE, |w| {
        add_a_day_with_a_stray_time(w);
        w.init().changes("D2_a", &["U,D1,1,7,5"]).refuses(D2).says(&["times of day in `sold_on`"]);
    });
}

#[test]
fn an_overwrite_does_not_take_the_time_out_of_a_dimensions_date() {
    let file = Star { scd: 1, ..STAR }
        .whole()
        .replace("name = 'varchar(5)'", "name = 'varchar(5)', planted = 'date'");
    on_oracle(&file, NO_GRACE, |w| {
        let deliver = |day: &str, trees: &str| {
            w.write(&format!("trees/{day}.csv"), &format!("id,name,planted\n{trees}"));
            w.sales(day, &["1,7,1"])
        };
        w.init();
        deliver(D1, "7,oak,2020-01-02\n8,box,2020-01-03\n").load(D1);
        w.runs("update dim_tree set planted = timestamp '2020-01-02 10:30:00' where id = 7");
        deliver(D2, "7,oak,2020-01-02\n8,ash,2020-01-03\n").load(D2);
        deliver(D3, "7,elm,2020-01-02\n8,ash,2020-01-03\n").refuses(D3).says(&["times of day in `planted`"]);
        w.has("select name, to_char(planted, 'HH24:MI') from dim_tree where id = 7", &["oak|10:30"]);
    });
}

#[test]
fn a_text_can_be_counted_but_is_refused_where_it_would_be_compared() {
    let file = STAR.only_fact().replace("tree_id = 'int'", "tree_id = 'text'");
    on_oracle(&file.replace("count(*)", "count(tree_id)"), "[load]\nlookup = 'server'", |w| {
        w.init().sales(D1, &["1,oak,1", "2,,2"]).load(D1);
        w.has_totals(&["D1|3|1"]);
        w.verifies();
        for (old, new) in [
            ("count(*)", "max(tree_id)"),
            ("group_by = []", "group_by = ['tree_id']"),
            ("['amount']", "['tree_id']"),
        ] {
            w.write("flatload.toml", &file.replace(old, new));
            w.tries("init").ends("invalid").says(&["cannot compare a text"]);
        }
    });
}

#[test]
fn migrate_alters_nothing_if_oracle_would_refuse_one_of_its_changes() {
    for (kind, flags) in [("decimal(13,3)", ""), ("decimal(11,2)", " --narrow")] {
        after_the_first_day(NO_GRACE, |w| {
            w.write("flatload.toml", &w.read("flatload.toml").replace("decimal(12,2)", kind));
            let sent = w.watch(&format!("migrate --apply{flags}"), &[]);
            assert_eq!(sent.count(" MODIFY "), 0);
            sent.outcome.ends("invalid").says(&["takes digits only from an empty column"]);
        });
    }
}

#[test]
fn a_column_of_a_compressed_table_is_set_unused_and_the_table_is_still_exchanged() {
    on_oracle(&STAR.only_fact(), COMPRESSED, |w| {
        w.init().with_three_days().load(D1);
        w.write("flatload.toml", &w.read("flatload.toml").replace("tree_id = 'int',", ""));
        w.does("migrate --apply --drop-column fact_sale.tree_id");
        assert_eq!(w.columns("fact_sale"), ["amount", "sale_id", "sold_on"]);
        let sent = w.sends("run --date D2");
        assert_eq!([EXCHANGE, "INCLUDING INDEXES"].map(|text| sent.count(text)), [2, 2]);
    });
}

#[test]
fn the_dictionary_is_asked_with_binds_so_that_each_query_is_parsed_once() {
    after_the_first_day(NO_GRACE, |w| {
        let sent = w.sends("run --date D2");
        let asked = sent.containing(" all_");
        assert!(asked.len() > 10);
        for sql in asked {
            assert!(!sql.contains("SALE") && !sql.contains("FLATLOAD"), "{sql}");
        }
    });
}

#[test]
fn the_self_test_takes_a_fault_in_its_own_block_for_a_finding() {
    on_the_emulator(&STAR.whole(), "", |w| {
        let sent = w.watch("selftest", &[Fault::on("DBMS_SESSION.SLEEP", Fail(6550))]);
        sent.outcome.ends("found").prints(&["ORA-06550"]).never_shows("a grant is missing");
    });
}
