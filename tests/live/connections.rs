//! However many tables there are, a command makes do with the connections that the server gives.

use crate::harness::*;
use crate::statements::Watched;

/// A dimension, a fact and an aggregate for each number. All read the same files.
fn stars(count: usize) -> String {
    let star = Star { scd: 1, partition: "year", ..STAR }.whole();
    let names = ["dim_tree", "fact_sale", "agg_sale"];
    let numbered =
        |number| names.iter().fold(star.clone(), |text, name| text.replace(name, &format!("{name}{number}")));
    (0..count).map(numbered).collect()
}

/// One fact with this many aggregates.
fn with_aggregates(count: usize) -> String {
    let aggregate = |number| {
        format!("[aggregate.agg{number}]\nfrom = 'fact_sale'\nmeasures = {{ sales = 'count(*)' }}\n")
    };
    STAR.only_fact() + &(1..count).map(aggregate).collect::<String>()
}

fn limited<'a>(w: &'a Warehouse, connections: u32) -> Account<'a> {
    let account = Account::new(w, Account::PASSWORD, "all");
    w.execute(&format!("alter user {} with max_user_connections {connections}", account.name));
    account
}

fn load_as(account: &Account) -> Watched {
    let url = account.w.url_of(account.name, Some(Account::PASSWORD));
    account.w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10", "2,7,5"]);
    let Watched { outcome, statements } = account.w.watch(&format!("run --date D1 --url {url}"), &[]);
    Watched { outcome: outcome.ends("ok"), statements }
}

fn has_stars(w: &Warehouse, count: usize) {
    for number in 0..count {
        let sql = format!("select name, revenue from agg_sale{number} join dim_tree{number} using (tree_sk)");
        w.has(&sql, &["oak|15"]);
    }
}

/// MariaDB's DDL is several times as quick, and the pool is the same on every server.
#[test]
fn three_hundred_tables_load_under_the_default_limit() {
    on_each(mysql_server("mariadb"), |server| {
        let w = &Warehouse::new(server, &stars(100));
        let sent = load_as(&limited(w.init(), 0));
        assert!(sent.statements.iter().all(|statement| statement.connection <= 48));
        assert_eq!(sent.count("LOCK TABLES `fact_sale"), 100);
        sent.outcome.never_shows("trying again");
        has_stars(w, 100);
    });
}

#[test]
fn forty_two_tables_load_under_a_limit_of_fifteen_and_each_fact_changes_with_its_aggregate() {
    on_each(mysql_servers_because("the emulator has no profiles to limit a user's sessions"), |server| {
        let w = &Warehouse::new(server, &stars(14));
        let sent = load_as(&limited(w.init(), 15));
        assert_eq!(["fact", "agg"].map(|kind| sent.count(&format!("LOCK TABLES `{kind}_sale"))), [14; 2]);
        sent.outcome.never_shows("trying again").never_shows("one after another");
        has_stars(w, 14);
    });
}

#[test]
fn a_fact_is_published_apart_from_its_aggregates_only_if_their_locks_lack_connections() {
    on_each(back_ends().into_iter().filter(|server| !server.is_oracle()).collect(), |server| {
        // The last case has connections enough, but others have taken them.
        for (limit, taken, is_together) in [(7, 0, true), (6, 0, false), (7, 2, false)] {
            let w = &Warehouse::new(server, &with_aggregates(5));
            let account = limited(w.init(), limit);
            let _others: Vec<_> = (0..taken).map(|_| account.session()).collect();
            let sent = load_as(&account);
            assert_eq!(sent.count("LOCK TABLES `"), if is_together { 6 } else { 0 });
            assert_eq!(sent.outcome.to_string().contains("takes 7 connections"), !is_together);
            w.has("select sales from agg4", &["2"]);
            w.verifies();
        }
    });
}
