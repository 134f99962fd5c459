//! Surrogate keys that are arithmetic on the natural key, and the calendar.

use crate::harness::*;

const MEMBERS: &str = "select tree_sk, id, name from dim_tree";

fn with_key(star: Star, value: &str) -> String {
    let key = format!("surrogate_key = {{ name = 'tree_sk', value = '{value}' }}");
    Star { scd: 1, ..star }.whole().replace("surrogate_key = 'tree_sk'", &key)
}

#[test]
fn keys_in_any_order_survive_a_rerun_a_rollback_and_a_replay() {
    on_each_back_end(&with_key(STAR, "id * 10"), |w| {
        w.trees(D1, &["5,oak"]).sales(D1, &["1,5,1"]);
        w.trees(D2, &["2,elm", "5,ash", "9,fir"]).sales(D2, &["1,2,1"]);
        w.range(D1, D2).ends("ok");
        w.has(MEMBERS, &["20|2|elm", "50|5|ash", "90|9|fir"]);
        w.has("select sold_on, tree_sk from fact_sale", &["D1|50", "D2|20"]);
        // The second day takes the fir back, and the third brings it again.
        w.trees(D2, &["2,elm"]).trees(D3, &["9,yew", "1,box"]).sales(D3, &["1,9,1"]);
        w.range(D2, D3).ends("ok");
        w.has(MEMBERS, &["10|1|box", "20|2|elm", "50|5|oak", "90|9|yew"]);
        w.rollback();
        w.has(MEMBERS, &["20|2|elm", "50|5|ash", "90|9|fir"]);
        // The elm came only on the second day, though its key is the lowest.
        w.sales(D1, &["1,2,1"]).refuses(D1).says(&["is no member of dim_tree"]);
        w.load(D3);
        w.does("replay --from D2");
        w.has(MEMBERS, &["10|1|box", "20|2|elm", "50|5|oak", "90|9|yew"]);
        w.verifies();
    });
}

#[test]
fn a_key_must_be_whole_and_unique_for_inferred_members_too() {
    on_each_back_end(&with_key(Star { missing: "infer", ..STAR }, "mod(id, 100) / 2"), |w| {
        w.trees(D1, &["2,oak", "3,elm", "-4,ash"]).sales(D1, &["1,8,1"]);
        w.refuses(D1).says(&["line 3, column id", "the surrogate key 1.5", "the surrogate key -2"]);
        w.trees(D1, &["2,oak"]).load(D1);
        w.has(MEMBERS, &["1|2|oak", "4|8|NULL"]);
        w.trees(D2, &["102,elm"]).sales(D2, &["1,2,1"]);
        w.refuses(D2).says(&["the members (2) and (102) would share the surrogate key 1"]);
        w.trees(D2, &["8,elm"]).sales(D2, &["1,108,1"]).refuses(D2).says(&["(8) and (108)"]);
        w.sales(D2, &["1,7,1"]).refuses(D2).says(&["the member (7) gives the surrogate key 3.5"]);
    });
}

#[test]
fn a_lookup_reads_a_date_as_its_column_does() {
    let columns = "sold_on = { type = 'date', date_format = '%Y%d%m' }, date_sk = { lookup = 'dim_date', on = 'sold_on' }";
    let calendar = "[dimension.dim_date]\ncalendar = { from = 2024-01-01, to = 2024-12-31 }\n";
    on_each_back_end(&(calendar.to_owned() + &STAR.only_fact().replace("sold_on = 'date'", columns)), |w| {
        w.write("sales/D1.csv", "sold_on,sale_id,tree_id,amount\n20240403,1,1,1");
        w.load(D1);
        w.has("select date_sk from fact_sale", &["20240304"]);
    });
}

#[test]
fn a_replay_takes_nothing_back_while_an_undated_dimension_lacks_a_member() {
    let fact =
        STAR.only_fact().replace("tree_id = 'int'", "date_sk = { lookup = 'dim_date', on = 'sold_on' }");
    let file = |from| format!("[dimension.dim_date]\ncalendar = {{ from = {from}, to = {D5} }}\n{fact}");
    on_each_back_end(&file(D2), |w| {
        w.sales(D1, &["1,1,1"]).sales(D2, &["1,1,1"]).load(D2);
        w.write("flatload.toml", &file(D1));
        w.refuses(D1).notes(&format!("run --date {D2} --only dim_date"));
        w.is_refused("replay --from D1").says(&["is no member of dim_date"]);
        w.does("run --date D2 --only dim_date");
        w.does("replay --from D1");
        w.has("select date_sk from fact_sale", &["20240304", "20240305"]);
    });
}

#[test]
fn a_calendar_serves_older_days_and_grows_with_its_range() {
    let file = |to: &str| {
        format!("[dimension.dim_date]\ncalendar = {{ from = 2024-01-01, to = {to} }}\n")
            + &STAR
                .only_fact()
                .replace("tree_id = 'int'", "date_sk = { lookup = 'dim_date', on = 'sold_on' }")
    };
    on_each_back_end(&file(D2), |w| {
        w.sales(D1, &["1,1,1"]).sales(D2, &["1,1,1"]).sales(D3, &["1,1,1"]);
        w.load(D2).classes("dim_date", [65, 0, 0, 0]);
        w.load(D1);
        w.refuses(D3).says(&["is no member of dim_date"]);
        w.write("flatload.toml", &file("2024-12-31"));
        w.load(D3).classes("dim_date", [301, 0, 0, 65]);
        w.has(
            "select f.date_sk, d.day_name, d.iso_week from fact_sale f join dim_date d on d.date_sk = f.date_sk",
            &["20240304|Monday|10", "20240305|Tuesday|10", "20240306|Wednesday|10"],
        );
    });
}
