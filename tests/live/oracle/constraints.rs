//! Facts with constraints are exchanged, and take no row that an INSERT would refuse.

use super::*;

/// Shaped like Oracle's sample schema Sales History: quarters, foreign keys that are not validated, and bitmaps.
const SALES_HISTORY: &str = "
    create table channels (channel_id number primary key, channel_desc varchar2(20) not null);
    create table products (prod_id number(6) primary key, prod_name varchar2(50) not null);
    create table times (time_id date primary key, day_name varchar2(9));
    create table sales (prod_id number(6) not null, time_id date not null, channel_id number not null,
      quantity_sold number(3) not null, amount_sold number(10,2) not null)
      partition by range (time_id) (
        partition sales_q4_2023 values less than (to_date('2024-01-01', 'YYYY-MM-DD')) compress,
        partition sales_q1_2024 values less than (to_date('2024-04-01', 'YYYY-MM-DD')) compress,
        partition sales_q2_2024 values less than (to_date('2024-07-01', 'YYYY-MM-DD')));
    insert into channels values (2, 'Partners');
    insert into products values (13, 'Kite');
    insert into times values (date '2023-12-30', 'Saturday');
    insert into times values (date 'D1', 'Monday');
    insert into times values (date 'D2', 'Tuesday');
    insert into sales values (13, date '2023-12-30', 2, 1, 5);
    insert into sales values (13, date 'D1', 2, 1, 10);
    insert into sales values (99, date 'D1', 2, 1, 20);
    insert into sales values (13, date 'D2', 2, 2, 40);
    alter table sales add constraint sales_product_fk foreign key (prod_id) references products enable novalidate;
    alter table sales add constraint sales_time_fk foreign key (time_id) references times enable novalidate;
    alter table sales add constraint sales_channel_fk foreign key (channel_id) references channels enable novalidate;
    create bitmap index sales_prod_bix on sales (prod_id) local nologging;
    create bitmap index sales_time_bix on sales (time_id) local nologging;
    create bitmap index sales_channel_bix on sales (channel_id) local nologging";
const STATES: &str = "select table_name, constraint_name, status, validated from user_constraints
                      where constraint_type in ('R', 'U') or constraint_name not like 'SYS%' and constraint_type = 'C'";

fn on_sales_history(test: impl Fn(&Warehouse) + Sync) {
    on_oracle("", "", |w| {
        w.runs(SALES_HISTORY);
        let printed = w.import();
        assert!(printed.contains("[fact.sales]") && printed.contains("bitmap = true"), "{printed}");
        test(w.init());
    });
}

/// Rows are `prod_id,amount_sold`.
fn sold(w: &Warehouse, day: &str, rows: &[&str]) {
    let lines: String = rows.iter().map(|row| format!("{day},2,1,{row}\n")).collect();
    w.write(
        &format!("sales/{day}.csv"),
        &format!("time_id,channel_id,quantity_sold,prod_id,amount_sold\n{lines}"),
    );
}

#[test]
fn sales_history_is_imported_reloaded_by_exchange_and_verified() {
    on_sales_history(|w| {
        let states = w.rows(STATES);
        sold(w, D2, &["13,41", "13,42", "13,43"]);
        let sent = w.sends("run --date D2");
        assert_eq!(
            ["INCLUDING INDEXES", "EXCLUDING", "DELETE FROM \"FLATLOAD\".\"SALES\""]
                .map(|text| sent.count(text)),
            [1, 0, 0]
        );
        // The old sale of a product that is gone stays, as NOVALIDATE allows.
        w.has("select amount_sold from sales", &["5", "10", "20", "41", "42", "43"]);
        w.has(
            "select compress_for from user_tab_partitions where partition_name = 'SALES_Q1_2024'",
            &["BASIC"],
        );
        assert_eq!(w.rows(STATES), states, "no stage may keep a constraint");
        w.verifies();
        w.has_usable_indexes();
        w.tries("doctor").never_shows("validating_constraint");

        w.rollback();
        w.has("select amount_sold from sales", &["5", "10", "20", "40"]);
        w.verifies();
    });
}

#[test]
fn a_new_row_without_its_parent_refuses_the_day_though_the_key_is_not_validated() {
    on_sales_history(|w| {
        sold(w, D2, &["13,41", "13,42", "77,43"]);
        w.refuses(D2).says(&["SALES_PRODUCT_FK refuses 1 of the new rows"]);
        w.has("select amount_sold from sales", &["5", "10", "20", "40"]);
        // The wrong row that is there already may come again.
        sold(w, D1, &["13,11", "99,20", "13,12"]);
        assert_eq!(w.sends("run --date D1").count("INCLUDING INDEXES"), 1);
        w.has("select amount_sold from sales", &["5", "11", "20", "12", "40"]);
    });
}

/// A type 1 dimension with an ordinary primary key, and a daily fact with these further constraints.
fn with_constraints(constraints: &str, test: impl Fn(&Warehouse) + Sync) {
    on_oracle(&Star { scd: 1, ..STAR }.whole(), "", |w| {
        w.runs(&format!(
            "create table dim_tree (tree_sk number(19) primary key, id number(10), name varchar2(5 char));
             create table fact_sale (sold_on date not null, sale_id number(10) not null, tree_sk number(19) not null,
               amount number(12,2), {constraints})
               partition by range (sold_on) interval (numtodsinterval(1, 'DAY'))
               (partition early values less than (date '2024-01-01'))"
        ));
        test(w.init().with_three_days());
    });
}

#[test]
fn a_validated_foreign_key_lets_in_new_members_and_keeps_none_from_being_taken_back() {
    with_constraints("constraint to_tree foreign key (tree_sk) references dim_tree", |w| {
        let states = w.rows(STATES);
        assert_eq!(w.sends("run --date D1").count("INCLUDING INDEXES"), 2);
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,1", "2,7,2"]).load(D1);
        w.has_members(&["7|oak"]);
        assert_eq!(w.method_for("fact_sale"), "exchange");
        w.rollback();
        w.has_sold(&["D1|1|oak", "D1|2|box"]);
        assert_eq!(w.rows(STATES), states);
        w.verifies();
    });
}

#[test]
fn a_kill_around_the_mirrored_constraints_is_finished_by_the_next_run() {
    for text in ["ADD CONSTRAINT", EXCHANGE, "DROP CONSTRAINT"] {
        with_constraints(
            "foreign key (tree_sk) references dim_tree, constraint paid check (amount > 0)",
            |w| {
                let states = w.rows(STATES);
                w.load(D1);
                w.trees(D1, &["7,oak"]).sales(D1, &["1,7,1", "2,7,2"]);
                w.watch("run --date D1", &[Fault::on(text, Kill)]).outcome.exits(137);
                w.does("verify").never_shows("copied in");
                w.has_sold(&["D1|1|oak", "D1|2|oak"]);
                w.has_members(&["7|oak"]);
                assert_eq!(w.rows(STATES), states, "{text}");
            },
        );
    }
}

#[test]
fn a_check_is_mirrored_even_if_it_ends_like_a_not_null() {
    with_constraints(r#"constraint paid check ("SALE_ID" > 5 OR "AMOUNT" IS NOT NULL)"#, |w| {
        assert_eq!(w.sends("run --date D1").count("INCLUDING INDEXES"), 2);
        w.sales(D2, &["1,7,", "6,7,"]).refuses(D2).says(&["PAID refuses 1 of the new rows"]);
        w.has_members(&["7|oak", "8|box"]);
    });
}

#[test]
fn a_key_that_is_disabled_and_validated_is_exchanged_and_still_holds() {
    with_constraints("constraint once unique (sale_id, amount) disable validate", |w| {
        w.does("run --from D1 --to D2").never_shows("refused");
        assert_eq!(w.method_for("fact_sale"), "exchange");
        w.sales(D3, &["1,7,7"]).refuses(D3).says(&["ONCE refuses 2"]);
        w.does("rollback --run 1");
        w.has_sales(&[]);
    });
}

#[test]
fn rows_that_can_be_neither_exchanged_nor_deleted_keep_their_members() {
    with_constraints("constraint once unique (sale_id, amount) disable validate", |w| {
        let refusal = [Fault::on(EXCHANGE, Fail(14_097)).always()];
        w.load(D1);
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,1", "2,7,2"]);
        w.watch("run --date D1", &refusal).outcome.ends("invalid");
        w.watch("run --date D2", &refusal).outcome.ends("failed").says(&["make that constraint NOVALIDATE"]);
        w.has_sold(&["D1|1|oak", "D1|2|box"]);

        w.runs("alter table fact_sale modify constraint once disable novalidate");
        w.survives("verify", &refusal).outcome.says(&["rows were copied in"]);
        w.has_sold(&["D1|1|oak", "D1|2|oak"]);
        w.has_members(&["7|oak"]);
    });
}

#[test]
fn a_load_that_takes_no_member_back_is_given_up_where_the_table_takes_no_dml() {
    with_constraints("constraint once unique (sale_id, amount) disable validate", |w| {
        let refusal = [Fault::on(EXCHANGE, Fail(14_097)).always()];
        w.load(D1);
        w.watch("run --date D2", &refusal).outcome.ends("invalid");
        w.watch("verify", &refusal).outcome.ends("failed").says(&["that load is given up"]);
        w.load(D2);
        w.verifies();
    });
}

#[test]
fn a_constraint_that_cannot_be_mirrored_leads_to_a_copy() {
    with_constraints("foreign key (tree_sk) references dim_tree", |w| {
        let refusal = Fault::on("ADD CONSTRAINT", Fail(1031)).always();
        w.survives("run --date D1", &[refusal]).outcome.notes("rows were copied in");
        w.has_sold(&["D1|1|oak", "D1|2|box"]);
    });
}

#[test]
fn a_dimension_with_an_ordinary_key_stops_no_init_migration_or_archive() {
    let file = Star { scd: 1, ..STAR }
        .whole()
        .replace("sale]", "sale]\nretention = { keep = '1 month', archive = true }");
    let unpartitioned = "create table fact_sale (sold_on date not null, sale_id number(10) not null, tree_sk number(19) not null, amount number(12,2))";
    for fact in [None, Some(unpartitioned)] {
        on_oracle(&file, NO_GRACE, |w| {
            w.execute("create table dim_tree (tree_sk number(19) primary key, id number(10), name varchar2(5 char))");
            fact.into_iter().for_each(|sql| w.execute(sql));
            w.init().with_three_days().load(D1);
            w.does("migrate --apply");
            assert_eq!(w.sends("run --date D2").count("INCLUDING INDEXES"), 2);
            w.trees("2024-05-02", &["7,ash"]).sales("2024-05-02", &["1,7,3"]).load("2024-05-02");
            w.does("maintain").never_shows("were copied");
            w.has("select amount from fact_sale_archive_20240305", &["7"]);
        });
    }
}

#[test]
fn every_key_that_flatload_makes_has_a_name_that_follows_its_table() {
    on_oracle(&STAR.whole(), include_str!("../../../strategies/naive.toml"), |w| {
        let names = "select constraint_name from user_constraints where constraint_type <> 'C' and table_name not like 'FLATLOAD%'";
        let expected = ["AGG_SALE_PK", "DIM_TREE_PK", "FACT_SALE_FK1", "FACT_SALE_PK"];
        w.init().with_three_days().load(D1);
        w.has(names, &expected);
        w.write("strategy.toml", "");
        w.does("migrate --apply");
        w.load(D2);
        w.has(names, &expected);
        w.has("select table_name from user_constraints where constraint_type <> 'C' and generated <> 'USER NAME'", &[]);
    });
}
