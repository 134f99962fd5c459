//! Type 2 dimensions with conventions of their own.

use super::*;

/// The file's `versions`, the table's columns and partitions on MySQL and on Oracle, and what the columns hold for a
/// version that started on 1 March and is current, and for one that went from D2 to D3.
const CONVENTIONS: [[&str; 5]; 6] = [
    [
        "",
        "a date, b date, c int, primary key (tree_sk), unique (id, b))",
"a date, b date, c int, primary key (tree_sk) rely, unique (id, b))",
        "date '2024-03-01', date 'OPEN', null",
        "D2|D3|NULL",
    ],
    [
        "end = 'inclusive', open = 'null', current = { column = 'c', type = 'varchar(1)', yes = 'Y', no = 'N' }",
        "a date not null, b date, c char(1) not null, primary key (tree_sk), unique (id, a))",
"a date not null, b date, c char(1) not null, primary key (tree_sk) rely, unique (id, a))",
        "date '2024-03-01', null, 'Y'",
        "D2|D2|N",
    ],
    [
        "type = 'timestamp', end = 'inclusive', open = 2999-12-31T23:59:59, current = { column = 'c' }",
        "a datetime, b datetime, c tinyint(1), primary key (tree_sk), unique (id, b))",
        "a date, b date, c number(1), primary key (tree_sk) rely, unique (id, b))",
        "timestamp '2024-03-01 14:30:00', timestamp '2999-12-31 23:59:59', 1",
        "D2|D2 23:59:59|0",
    ],
    [
        "end = 'inclusive', open = 2099-12-31",
        "a datetime, b datetime not null, c int, primary key (tree_sk, b)) partition by range (to_days(b))
         (partition closed values less than (to_days('2099-12-31')), partition open values less than maxvalue)",
        "a date, b date not null, c int, primary key (tree_sk) rely) partition by range (b)
         (partition closed values less than (date '2099-12-31'), partition open values less than (maxvalue))
         enable row movement",
        "date '2024-03-01', date '2099-12-31', null",
        "D2|D2|NULL",
    ],
    [
        "type = 'timestamp', open = 'null'",
        "a timestamp null, b timestamp null, c int, primary key (tree_sk), key (b))",
        "a timestamp, b timestamp, c int, primary key (tree_sk) rely)",
        "timestamp '2024-03-01 14:30:00', null, null",
        "D2|D3|NULL",
    ],
    [
        "type = 'yyyymmdd'",
        "a int, b int, c int, key (tree_sk))",
        "a number(8), b number(8), c int, primary key (tree_sk) rely disable novalidate)",
        "20240301, 99991231, null",
        "20240305|20240306|NULL",
    ],
];

fn file(versions: &str) -> String {
    STAR.whole().replace("scd = 2", &format!("scd = 2\nversions = {{ from = 'a', to = 'b', {versions} }}"))
}

#[test]
fn loads_reruns_rollbacks_and_replays_keep_each_convention() {
    let servers = servers();
    on_each(servers.clone(), |server| {
        for [versions, on_mysql, on_oracle, current, closed] in share_of(server.name, &servers, CONVENTIONS) {
            let columns = server.either(on_mysql, on_oracle);
            let statements: [&str; 3] = [
                &format!(
                    "create table dim_tree (note varchar(5), tree_sk int not null, id int not null, name varchar(5), {columns}"
                ),
                &format!("insert into dim_tree values ('keep', 40, 7, 'oak', {current})"),
                &format!("insert into dim_tree values ('too', 50, 8, 'ash', {current})"),
            ];
            let w = with_tables(server, &file(versions), &statements);
            let start = w.contents();
            w.trees(D2, &["7,elm", "8,ash"])
                .sales(D2, &["1,7,10", "2,8,20"])
                .load(D2)
                .classes("dim_tree", [0, 1, 0, 1]);
            let second = w.contents();
            w.trees(D3, &["7,fir"]).sales(D3, &["1,7,30"]).load(D3).classes("dim_tree", [0, 1, 1, 0]);
            w.has("select tree_sk, a, b, c from dim_tree where name = 'elm'", &[&format!("51|{closed}")]);
            let third = w.contents();
            // The rerun takes a version back, and opens two again.
            w.trees(D3, &["7,elm", "8,ash"]).load(D3);
            assert_eq!(w.contents()[&"dim_tree".to_owned()], second[&"dim_tree".to_owned()], "{versions}");
            w.rollback();
            assert_eq!(w.contents(), third, "{versions}");
            w.sales(D2, &["1,7,11", "2,8,21"]).does("run --date D2 --only fact_sale");
            w.has_sold(&["D2|1|elm", "D2|2|ash", "D3|1|fir"]);
            w.verifies();
            for _ in 0..3 {
                w.rollback();
            }
            assert_eq!(w.contents(), start, "{versions}");

            // No fact points at the versions that a replay takes back, so they need not wait to be retracted.
            w.range(D2, D3).ends("ok");
            w.trees(D2, &["7,oak", "8,ash"]).trees(D3, &["7,oak", "8,ash"]);
            w.does("replay --from D2").says(&["take back"]).never_shows("retract");
            assert_eq!(w.contents()[&"dim_tree".to_owned()], start[&"dim_tree".to_owned()], "{versions}");
            w.has_sold(&["D2|1|oak", "D2|2|ash", "D3|1|oak"]);
        }
    });
}

#[test]
fn new_tables_take_each_convention_and_can_be_replayed() {
    for [versions, .., closed] in &CONVENTIONS[1..3] {
        on_each_server(&file(versions), |w| {
            for (day, name) in [(D1, "7,oak"), (D2, "7,ash"), (D3, "7,fir")] {
                w.trees(day, &[name]).sales(day, &["1,7,10"]);
            }
            w.range(D1, D3).ends("ok");
            w.trees(D2, &["7,elm"]).does("replay --from D2");
            w.has("select a, b, c from dim_tree where name = 'elm'", &[closed]);
            w.has_sold(&["D1|1|oak", "D2|1|elm", "D3|1|fir"]);
            w.verifies();
        });
    }
}

#[test]
fn a_new_fact_may_look_up_a_dimension_whatever_keys_that_declares() {
    for key in [", primary key (tree_sk)", ", primary key (tree_sk, valid_to)", ""] {
        let create = format!(
            "create table dim_tree (tree_sk int not null, id int, name varchar(5), valid_from date, valid_to date{key})"
        );
        on_tables(&STAR.whole(), &[&create], |w| {
            w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10"]).load(D1);
            w.has_sold(&["D1|1|oak"]);
        });
    }
}

#[test]
fn a_foreign_key_from_the_facts_stops_no_rerun() {
    on_each(servers(), |server| {
        let counter = server.either("auto_increment", "generated by default as identity");
        let tables = [
            &format!(
                "create table dim_tree (tree_sk int {counter} primary key, id int, name varchar(5), valid_from date, valid_to date)"
            ),
            "create table fact_sale (sold_on date, sale_id int, tree_sk int, amount decimal(12,2), foreign key (tree_sk) references dim_tree (tree_sk))",
        ];
        let w = with_tables(server, &STAR.whole(), &tables);
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10"]).load(D1);
        w.trees(D2, &["7,elm"]).sales(D2, &["1,7,20"]).load(D2);
        w.trees(D2, &["7,oak"]).load(D2);
        w.has_versions(&["7|oak|D1|OPEN"]);
        w.has_sold(&["D1|1|oak", "D2|1|oak"]);
    });
}

#[test]
fn keys_go_on_from_a_sequence_which_then_goes_on_from_them() {
    let file = STAR
        .only_dimension()
        .replace("surrogate_key = 'tree_sk'", "surrogate_key = { name = 'tree_sk', sequence = 'trees' }");
    on_each(servers(), |server| {
        let w = Warehouse::new(server, &file);
        if server.name == "mysql" {
            return drop(w.tries("init").ends("invalid").says(&["`sequence`, and this server has none"]));
        }
        w.execute("create sequence trees start with 500");
        w.init().trees(D1, &["7,oak", "8,elm", "9,fir", "10,ash"]).load(D1);
        w.has("select tree_sk from dim_tree", &["500", "501", "502", "503"]);
        assert_eq!(w.value(w.either("select nextval(trees)", "select trees.nextval from dual")), "504");
    });
}

#[test]
fn two_current_rows_of_a_member_stop_the_load_even_if_one_ends_at_null() {
    let tables = [
        "create table dim_tree (tree_sk int primary key, id int, name varchar(5), valid_from date, valid_to date, unique (id, name))",
        "insert into dim_tree values (1, 7, 'oak', date 'D1', date 'OPEN')",
        "insert into dim_tree values (2, 7, 'elm', date 'D1', null)",
        "insert into dim_tree values (3, null, 'n/a', date 'D1', date 'OPEN')",
    ];
    on_tables(&STAR.only_dimension(), &tables, |w| {
        w.trees(D2, &["7,elm"]).unchanged_by(|| {
            w.tries("run --date D2").ends("invalid").says(&["(7) has more than one current row"])
        });
        w.execute("delete from dim_tree where tree_sk = 1");
        w.unchanged_by(|| w.load(D2).classes("dim_tree", [0, 0, 0, 1]));
    });
}

#[test]
fn keys_and_members_that_others_have_given_out_are_left_alone() {
    on_each(servers(), |server| {
        let create = server.either("create table dim_tree (tree_sk int auto_increment primary key, id int, name varchar(5)) auto_increment = 30",
"create table dim_tree (tree_sk int generated by default as identity (start with 30) primary key, id int, name varchar(5))");
        let file = Star { scd: 1, ..STAR }.only_dimension();
        let w = with_tables(server, &file, &[create, "insert into dim_tree values (1, 7, 'oak')"]);
        w.trees(D1, &["8,elm"]).load(D1);
        assert_eq!(w.key_of("elm"), "30");
        w.execute("insert into dim_tree (id, name) values (9, 'fir')");
        w.trees(D1, &["8,ash"]).load(D1);
        w.has_members(&["7|oak", "8|ash", "9|fir"]);
        w.rollback();
        w.rollback();
        w.has_members(&["7|oak", "9|fir"]);
    });
}

#[test]
fn input_for_a_day_that_the_former_loader_has_stamped_is_not_skipped_in_silence() {
    let tables = [
        "create table dim_tree (tree_sk int primary key, id int, name varchar(5), valid_from date, valid_to date)",
        "create table fact_sale (sold_on date, sale_id int, tree_sk int, amount decimal(12,2))",
        "insert into dim_tree values (1, 7, 'oak', date 'D2', date 'OPEN')",
        "insert into fact_sale values (date 'D1', 1, 1, 10)",
    ];
    on_tables(&STAR.whole(), &tables, |w| {
        w.trees(D2, &["7,elm"])
            .sales(D2, &["1,7,20"])
            .refuses(D2)
            .says(&["move those rows to the input for 2024-03-06"]);
        w.remove("trees/D2.csv");
        w.load(D2).counts("fact_sale", [1, 0, 0]);
    });
}
