//! Rerunning the latest day equals loading the new input on the state before that day.

use crate::harness::*;

#[test]
fn a_rerun_of_the_same_input_changes_nothing_keys_included() {
    for scd in [1, 2] {
        on_each_back_end(&Star { scd, ..STAR }.whole(), |w| {
            w.trees(D1, &["7,oak", "8,fir"]).sales(D1, &["1,7,10"]).load(D1);
            w.trees(D2, &["7,elm", "9,ash"]).sales(D2, &["1,7,20", "2,9,30"]).load(D2);
            w.unchanged_by(|| w.load(D2));
        });
    }
}

#[test]
fn a_rerun_replaces_the_days_versions_and_leaves_none_of_no_length() {
    on_each_back_end(&STAR.whole(), |w| {
        w.trees(D1, &["1,oak", "2,elm", "3,ash", "4,fir", "5,yew"]).sales(D1, &["1,1,10"]).load(D1);
        let old_keys = ["elm", "ash"].map(|name| w.key_of(name));
        w.trees(D2, &["1,oak2", "2,elm2", "4,fir2", "5,yew2", "6,box"]);
        w.sales(D2, &["1,1,1", "2,2,2", "3,6,3"]).load(D2);
        let new_key = w.key_of("fir2");

        // 1 changes otherwise, 2 does not change, 3 is not deleted, 5 is, and 6 never came.
        w.trees(D2, &["1,oak3", "2,elm", "3,ash", "4,fir2"]).sales(D2, &["1,1,5", "2,2,6"]).load(D2);
        w.has_versions(&[
            "1|oak|D1|D2",
            "1|oak3|D2|OPEN",
            "2|elm|D1|OPEN",
            "3|ash|D1|OPEN",
            "4|fir|D1|D2",
            "4|fir2|D2|OPEN",
            "5|yew|D1|D2",
        ]);
        assert_eq!(["elm", "ash"].map(|name| w.key_of(name)), old_keys);
        assert_eq!(w.key_of("fir2"), new_key);
        w.has_sold(&["D1|1|oak", "D2|1|oak3", "D2|2|elm"]);
        w.has_totals(&["D1|10|1", "D2|11|2"]);
    });
}

#[test]
fn a_rerun_takes_back_changes_that_its_file_no_longer_has() {
    on_each_back_end(&Star { trees: "mode = 'changes'", ..STAR }.only_dimension(), |w| {
        w.trees(D1, &["7,oak"]).load(D1);
        w.trees(D2, &["7,elm", "8,ash"]).load(D2);
        w.trees(D2, &[]).load(D2);
        w.has_versions(&["7|oak|D1|OPEN"]);
    });
}

#[test]
fn every_type_1_rerun_starts_from_the_values_before_the_day() {
    on_each_back_end(&Star { scd: 1, trees: "mode = 'changes'", ..STAR }.only_dimension(), |w| {
        w.trees(D1, &["7,oak", "8,"]).load(D1);
        let key = w.key_of("oak");
        w.trees(D2, &["7,elm", "8,fir", "9,ash"]).load(D2);
        w.trees(D2, &["7,yew"]).load(D2);
        w.has_members(&["7|yew", "8|NULL"]);
        w.trees(D2, &["6,box"]).load(D2);
        w.has_members(&["6|box", "7|oak", "8|NULL"]);
        assert_eq!(w.key_of("oak"), key);
    });
}

#[test]
fn a_row_rejected_in_a_rerun_leaves_its_member_as_before_the_day() {
    for scd in [1, 2] {
        on_each_back_end(&Star { scd, trees: "max_rejects = 2", ..STAR }.only_dimension(), |w| {
            w.trees(D1, &["7,oak", "8,fir"]).load(D1);
            w.unchanged_by(|| {
                w.trees(D2, &["7,elm", "8,fir", "9,ash"]).load(D2);
                w.trees(D2, &["7,sequoia", "8,fir", "9,sequoia"]).load(D2).counts("dim_tree", [1, 2, 0]);
            });
        });
    }
}

#[test]
fn a_refused_rerun_keeps_the_day_and_a_mended_one_replaces_it() {
    on_each_back_end(&STAR.whole(), |w| {
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10", "2,7,20"]).load(D1);
        w.trees(D1, &["7,elm"]).sales(D1, &["1,7,10", "2,7,20", "3,7,five"]).refuses(D1);
        w.sales(D1, &["1,7,10", "2,7,20", "3,7,5"]).load(D1);
        w.has_versions(&["7|elm|D1|OPEN"]);
        w.has_sold(&["D1|1|elm", "D1|2|elm", "D1|3|elm"]);
        w.has_totals(&["D1|35|3"]);
    });
}

#[test]
fn an_empty_file_replaces_a_day_only_when_allowed() {
    on_each_back_end(&STAR.only_fact(), |w| {
        w.sales(D1, &["1,7,10", "2,7,20", "3,7,5"]).load(D1);
        w.sales(D1, &[]).refuses(D1).says(&["--allow-empty"]);
        w.flatload(&["run", "--date", D1, "--allow-empty"]).ends("ok").counts("fact_sale", [0, 0, 0]);
        w.has_sales(&[]);
        w.has_totals(&[]);
    });
}

#[test]
fn a_rerun_cannot_retract_a_version_that_an_untouched_fact_points_at() {
    on_each_back_end(&Star { sales: "optional = true", ..STAR }.whole(), |w| {
        w.trees(D1, &["7,oak", "8,fir"]).sales(D1, &["1,8,10"]).load(D1);
        w.remove("sales/D1.csv");
        w.trees(D1, &["7,oak"]).refuses(D1).says(&["fact_sale"]);
        w.unchanged_by(|| w.trees(D1, &["7,oak", "8,fir"]).load(D1));
    });
}

#[test]
fn a_refused_day_does_not_count_as_the_latest() {
    on_each_back_end(&STAR.whole(), |w| {
        w.trees(D3, &["7,ash"]).sales(D3, &["1,7,bad"]).refuses(D3);
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10"]).load(D1);
        w.has_versions(&["7|oak|D1|OPEN"]);
        w.has_sold(&["D1|1|oak"]);
    });
}

#[test]
fn a_version_is_not_closed_under_a_fact_that_keeps_its_day() {
    on_each_back_end(&Star { sales: "optional = true", ..STAR }.whole(), |w| {
        w.trees(D1, &["7,oak", "8,box"]).sales(D1, &["1,7,10"]).load(D1);
        w.trees(D2, &["7,oak", "8,box"]).sales(D2, &["1,7,20"]).load(D2);
        w.remove("sales/D2.csv");
        w.trees(D2, &["7,elm", "8,box"]).refuses(D2).says(&["supply that fact's file too"]);
        w.trees(D2, &["7,oak", "8,yew"]).load(D2);
        w.verifies();
    });
}
