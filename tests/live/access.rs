//! Passwords, grants, and a server that does not store what it is given.

use crate::common::Outcome;
use crate::harness::*;

/// It needs escaping in a URL, and its tail shows a leak in either spelling.
const PASSWORD: &str = "p@ss/w:rd#Secret9";
const TAIL: &str = "Secret9";

fn log_in(w: &Warehouse, user: &str, args: &[&str]) -> Outcome {
    w.flatload(&[args, &["--url", w.url_of(user, Some(PASSWORD)).as_str()]].concat()).never_shows(TAIL)
}

#[test]
fn a_wrong_password_names_the_user_and_not_the_password() {
    on_each_server_before_init(&STAR.only_fact(), |w| {
        log_in(w, w.url.username(), &["init"]).ends("failed").says(&[w.url.username()]);
    });
}

#[test]
fn all_missing_grants_are_named_before_anything_is_written() {
    on_each_server_with_accounts(&STAR.whole(), |w| {
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10"]);
        let on_oracle =
            Account::TO_LOAD_ON_ORACLE.replace("delete any table, ", "").replace("alter any table, ", "");
        let granted = w.either("select, insert, update, create, drop, lock tables", &on_oracle);
        let account = Account::new(w, PASSWORD, granted);
        let missing = w.either("GRANT DELETE, ALTER", "GRANT DELETE ANY TABLE, ALTER ANY TABLE");
        w.unchanged_by(|| log_in(w, account.name, &["run", "--date", D1]).ends("failed").says(&[missing]));
        w.has("select count(*) from flatload_runs", &["0"]);
    });
}

#[test]
fn the_documented_grants_are_enough() {
    on_each(servers_with_accounts(), |server| {
        let w = &Warehouse::new(server, &with_owner(server, &STAR.whole()));
        let on_mysql = "select, insert, update, delete, create, drop, alter, trigger";
        let account = Account::new(w, PASSWORD, w.either(on_mysql, Account::TO_LOAD_ON_ORACLE));
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10"]).trees(D2, &["7,elm"]).sales(D2, &["1,7,20"]);
        log_in(w, account.name, &["init"]).ends("ok").notes(w.either("GRANT CREATE VIEW", "VIEW"));
        let (range, rerun) = (["run", "--from", D1, "--to", D2], ["run", "--date", D2]);
        log_in(w, account.name, &range).ends("ok").notes(w.either("LOCK TABLES", "DBMS_LOCK"));
        assert_eq!(w.methods(), ["exchange", "exchange"]);
        for args in [&rerun[..], &["rollback"], &["verify"], &["rejects", "retry"], &["status"]] {
            log_in(w, account.name, args).ends("ok");
        }
        w.has_sold(&["D1|1|oak", "D2|1|elm"]);
    });
}

#[test]
fn a_trigger_that_the_account_cannot_see_fires_for_each_row_and_is_not_left_behind_on_mysql() {
    on_mysql_and_mariadb(&STAR.only_fact(), |w| {
        w.execute("create table audit (what varchar(20))");
        w.execute(
            "create trigger added after insert on fact_sale for each row insert into audit values ('added')",
        );
        w.execute(
            "create trigger gone after delete on agg_sale for each row insert into audit values ('gone')",
        );
        let account = Account::new(
            w,
            Account::PASSWORD,
            "select, insert, update, delete, create, drop, alter, lock tables",
        );
        w.sales(D1, &["1,7,10", "2,7,20"]);
        account.tries("run --date D1").ends("ok").notes("GRANT TRIGGER");
        w.sales(D1, &["1,7,5"]);
        account.tries("run --date D1").ends("ok");
        w.has("select what, count(*) from audit group by what", &["added|3", "gone|1"]);
        account.tries("doctor").says(&["GRANT TRIGGER"]);

        let outcome = account.tries("migrate --apply --repartition fact_sale");
        assert!(outcome.code != Some(0) && outcome.to_string().contains("GRANT TRIGGER"), "{outcome}");
        w.has(
            "select event_object_table from information_schema.triggers where trigger_schema = database()",
            &["fact_sale", "agg_sale"],
        );
    });
}

#[test]
fn select_is_enough_for_the_commands_that_only_look() {
    on_each_server_with_accounts(&STAR.whole(), |w| {
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10"]).load(D1);
        let account = Account::reader(w, PASSWORD);
        for command in ["status", "verify", "rejects"] {
            log_in(w, account.name, &[command]).ends("ok");
        }
    });
}

#[test]
fn a_column_narrowed_behind_flatloads_back_never_alters_a_value() {
    on_each_server(&STAR.only_fact(), |w| {
        // The server would round 1.25 with a note at most.
        w.execute("alter table fact_sale modify amount decimal(12,1)");
        w.sales(D1, &["1,7,1.25"]);
        let outcome = w.unchanged_by(|| w.flatload(&["run", "--date", D1]));
        assert!(matches!(outcome.code, Some(1 | 2)), "{outcome}");
    });
}
