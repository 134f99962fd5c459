//! Columns of types 1, 2 and 3 in one dimension.

use crate::common::Outcome;
use crate::harness::*;

const FILE: &str = "
    [dimension.dim_tree]
    source = { path = 'trees/{date}.csv' }
    key = ['id']
    surrogate_key = 'tree_sk'
    scd = 2
    order_by = { from = 'seq', type = 'int' }
    current_view = 'tree_now'
    [dimension.dim_tree.columns]
    id = 'int'
    name = { type = 'varchar(5)', scd = 1 }
    plot = 'int'
    owner = { type = 'varchar(5)', scd = 3 }";
const ROWS: &str = "select name, plot, owner, previous_owner, valid_from, valid_to from dim_tree";

#[test]
fn each_column_changes_by_its_own_type() {
    on_each_back_end(FILE, |w| {
        let load = |day, rows| {
            w.write(&format!("trees/{day}.csv"), &format!("seq,id,name,plot,owner\n{rows}"));
            w.load(day)
        };
        load(D1, "1,7,oka,1,ann\n");
        load(D2, "2,7,oka,2,ann\n1,7,elm,9,zoe\n").counts("dim_tree", [1, 0, 1]);
        load(D3, "1,7,oak,2,bob\n").classes("dim_tree", [0, 1, 0, 0]);
        w.has(ROWS, &["oak|1|bob|ann|D1|D2", "oak|2|bob|ann|D2|OPEN"]);
        load(D4, "1,7,oak,3,bob\n");
        w.has("select id, name, plot, owner, previous_owner from tree_now", &["7|oak|3|bob|ann"]);
        w.verifies();
        w.rollback();
        w.rollback();
        w.has(ROWS, &["oka|1|ann|NULL|D1|D2", "oka|2|ann|NULL|D2|OPEN"]);
        Outcome::of(&mut w.command(&["plan", "--date", D3])).exits(0).prints(&["closed versions"]);
    });
}
