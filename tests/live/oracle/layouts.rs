//! An exchange keeps what a DBA has laid out: subpartitions, tablespaces and compression.

use super::*;

const COLUMNS: &str =
    "(sold_on date not null, sale_id number(10), region varchar2(5 char), amount number(12,2))";
const DAILY: &str = "partition by range (sold_on) interval (numtodsinterval(1, 'DAY'))";
const EARLY: &str = "(partition early values less than (date 'D1'))";

/// Runs `test` on an imported fact with one sale on D1.
fn on_a_fact(layout: &str, more: &str, test: impl Fn(&Warehouse) + Sync) {
    on_the_emulator("", NO_GRACE, |w| {
        w.runs(&format!(
            "create tablespace hot; create tablespace cold; create tablespace keys;
             create table fact_sale {COLUMNS} {layout};
             insert into fact_sale values (date 'D1', 1, 'north', 10){more}"
        ));
        w.import();
        test(w.init());
    });
}

/// Rows are `sale_id,region,amount`.
fn sold<'a>(w: &'a Warehouse, day: &str, rows: &[&str]) -> &'a Warehouse {
    let lines: String = rows.iter().map(|row| format!("{day},{row}\n")).collect();
    w.write(&format!("fact_sale/{day}.csv"), &format!("sold_on,sale_id,region,amount\n{lines}"));
    w
}

#[track_caller]
fn is_exchanged(w: &Warehouse, line: &str) {
    let sent = w.sends(line);
    assert_eq!([EXCHANGE, "INCLUDING INDEXES"].map(|text| sent.count(text)), [1, 1], "{}", sent.outcome);
    assert_eq!(w.method_for("fact_sale"), "exchange");
}

#[test]
fn a_composite_fact_is_imported_reloaded_by_exchange_and_verified() {
    let by_list = "subpartition by list (region)
        subpartition template (subpartition up values ('north', 'it''s'), subpartition rest values (default))";
    for layout in [
        format!("{DAILY} subpartition by hash (sale_id) subpartitions 4 {EARLY}"),
        format!("{DAILY} {by_list} {EARLY}"),
        "partition by range (sold_on) subpartition by hash (sale_id, region) subpartitions 2
           (partition first values less than (date 'D2') subpartitions 8, partition rest values less than (maxvalue))"
            .into(),
        format!("partition by range (sold_on) {by_list} (partition first values less than (date 'D2')
           (subpartition own values ('north'), subpartition south values ('south')))"),
        format!("{DAILY} subpartition by range (sale_id)
           subpartition template (subpartition low values less than (2), subpartition high values less than (maxvalue)) {EARLY}"),
    ] {
        on_a_fact(&layout, "; create bitmap index by_region on fact_sale (region) local", |w| {
            is_exchanged(sold(w, D1, &["1,north,11", "2,south,12"]), "run --date D1");
            is_exchanged(sold(w, D2, &["1,west,20"]), "run --date D2");
            w.has("select amount from fact_sale", &["11", "12", "20"]);
            w.verifies();
            w.has_usable_indexes();
            is_exchanged(w, "rollback");
            is_exchanged(w, "rollback");
            w.has("select amount from fact_sale", &["10"]);
        });
    }
}

#[test]
fn a_composite_exchange_in_doubt_is_done_once_and_its_indexes_can_be_rebuilt() {
    let layout = format!("{DAILY} subpartition by hash (sale_id) subpartitions 2 {EARLY}");
    for fault in [
        Fault::on(EXCHANGE, LoseReply),
        Fault::on(EXCHANGE, LoseRequest),
        Fault::on("INCLUDING", Fail(14_098)),
    ] {
        on_a_fact(&layout, "; create index by_region on fact_sale (region) local", |w| {
            sold(w, D1, &["1,south,10"])
                .survives("run --date D1", std::slice::from_ref(&fault))
                .outcome
                .never_shows("copied");
            w.has("select region from fact_sale", &["south"]);
            w.has_usable_indexes();
        });
    }
}

#[test]
fn a_row_that_fits_no_subpartition_changes_nothing() {
    let layout = format!(
        "{DAILY} subpartition by list (region) subpartition template (subpartition up values ('north')) {EARLY}"
    );
    on_a_fact(&layout, "", |w| {
        sold(w, D1, &["1,south,11"]).tries("run --date D1").ends("invalid").says(&["add a subpartition"]);
        is_exchanged(sold(w, D1, &["1,north,12"]), "run --date D1");
    });
}

#[test]
fn a_partition_and_its_indexes_keep_their_tablespaces_and_compression() {
    let places = "select p.partition_name, p.tablespace_name, p.compress_for, i.tablespace_name, i.compression
                  from user_tab_partitions p join user_ind_partitions i on i.partition_position = p.partition_position
                  where p.table_name = 'FACT_SALE' and i.index_name = 'BY_REGION'";
    for compression in
        ["row store compress basic", "row store compress advanced", "column store compress for query high"]
    {
        let layout = format!(
            "tablespace hot partition by range (sold_on) (partition old values less than (date 'D2') tablespace cold {compression},
               partition fresh values less than (date 'D3'))"
        );
        let index = "; create index by_region on fact_sale (region, sale_id) compress 1
                       local (partition old tablespace keys, partition fresh nocompress)";
        on_a_fact(&layout, index, |w| {
            let before = w.rows(places);
            assert!(before[1].starts_with("OLD|COLD|") && before[1].ends_with("|KEYS|ENABLED"), "{before:?}");
            for day in [D1, D2] {
                is_exchanged(sold(w, day, &["1,south,11"]), &format!("run --date {day}"));
            }
            assert_eq!(w.rows(places), before);
        });
    }
}

#[test]
fn subpartitions_keep_their_tablespaces() {
    let layout = "partition by range (sold_on) subpartition by hash (sale_id)
                  (partition only values less than (date 'D2') subpartitions 2 store in (hot, cold))";
    on_a_fact(layout, "; create index by_region on fact_sale (region) local tablespace keys", |w| {
        is_exchanged(sold(w, D1, &["1,south,11"]), "run --date D1");
        w.has(
            "select subpartition_position, tablespace_name from user_tab_subpartitions",
            &["1|HOT", "2|COLD"],
        );
        w.has("select tablespace_name from user_ind_subpartitions", &["KEYS", "KEYS"]);
    });
}

#[test]
fn a_table_with_readers_of_its_changes_is_loaded_in_place_unless_the_strategy_says_otherwise() {
    for reader in [
        "; create materialized view log on fact_sale with rowid",
        "; alter table fact_sale add supplemental log data (all) columns",
    ] {
        on_a_fact(&format!("{DAILY} {EARLY}"), reader, |w| {
            let sent = sold(w, D1, &["1,south,11"]).sends("run --date D1");
            assert_eq!(sent.count(EXCHANGE), 0);
            sent.outcome.notes("readers.bypass_change_capture = true");
            w.write("strategy.toml", "[readers]\nbypass_change_capture = true");
            is_exchanged(sold(w, D2, &["1,south,20"]), "run --date D2");
            w.has("select amount from fact_sale", &["11", "20"]);
        });
    }
}

#[test]
fn an_interval_that_is_written_as_a_literal_is_understood() {
    on_a_fact(&format!("partition by range (sold_on) interval (interval '1' day) {EARLY}"), "", |w| {
        is_exchanged(sold(w, D3, &["1,south,11"]), "run --date D3");
    });
}

#[test]
fn a_dimensions_partitions_start_small() {
    after_the_first_day("", |w| {
        w.load(D2);
        w.has("select initial_extent from user_tab_partitions where partition_name = 'P_RECENT'", &["65536"]);
    });
}
