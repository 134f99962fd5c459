//! What must hold for any design and any input.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::model::Contents;
use super::store::Store;
use super::{Design, Input, Line};

/// There are few members and few values, so that members often change, leave and come back.
const MEMBERS: usize = 3;

fn any_design() -> impl Strategy<Value = Design> {
    let types = prop::sample::select(vec![(1, 1), (1, 3), (2, 2), (2, 1), (2, 3)]);
    (types, any::<[bool; 4]>()).prop_map(
        |((scd, agent_scd), [takes_changes, infers, computes_keys, is_adopted])| {
            // The versions of a type 2 member cannot share one computed key.
            Design {
                scd,
                agent_scd,
                takes_changes,
                infers,
                computes_keys: computes_keys && scd == 1,
                is_adopted,
            }
        },
    )
}

/// Each number stands for what the input says of one member, which is cheaper to generate than a nested strategy.
fn input(design: Design, choices: [u8; MEMBERS]) -> Input {
    let value = |choice: u8| [None, Some(1), Some(2)][usize::from(choice % 3)];
    let mut input = Input::default();
    for (id, choice) in (1..).zip(choices) {
        match choice / 2 {
            0..5 => {}
            5..9 if design.takes_changes => input.lines.push((id, Line::DeleteMark)),
            5..9 => {}
            9 => input.lines.push((id, Line::Rejected)),
            other => input.lines.push((id, Line::Values { city: value(other), agent: value(other / 3) })),
        }
        if choice % 2 == 1 {
            input.facts.push(id);
        }
    }
    input
}

/// Some days that are loaded together.
#[derive(Clone, Debug)]
struct Batch {
    /// The number of its first day. In a rerun, that is the last day of the batch before.
    first: usize,
    inputs: Vec<Input>,
}

#[derive(Clone, Debug)]
struct History {
    design: Design,
    batches: Vec<Batch>,
}

impl History {
    fn loaded(&self) -> Store {
        let mut store = Store::new(self.design);
        for batch in &self.batches {
            store.load(batch.first, &batch.inputs);
        }
        store
    }

    /// Returns the input that each day was loaded with last.
    fn final_inputs(&self) -> Vec<Input> {
        let mut inputs = Vec::new();
        for batch in &self.batches {
            inputs.truncate(batch.first - 1);
            inputs.extend(batch.inputs.iter().cloned());
        }
        inputs
    }
}

fn any_history(has_reruns: bool) -> impl Strategy<Value = History> {
    let days = prop::collection::vec(prop::array::uniform(0..38_u8), 1..4);
    let batches = prop::collection::vec((any::<bool>(), days), 1..5);
    (any_design(), batches).prop_map(move |(design, choices)| {
        let mut batches = Vec::new();
        let mut last = 0;
        for (is_rerun, days) in choices {
            let first = if has_reruns && is_rerun && last > 0 { last } else { last + 1 };
            last = first + days.len() - 1;
            batches.push(Batch { first, inputs: days.into_iter().map(|day| input(design, day)).collect() });
        }
        History { design, batches }
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_table_and_the_facts_are_those_of_the_model(history in any_history(false)) {
        let expected = Contents::expected(history.design, &history.final_inputs());
        prop_assert_eq!(Contents::of(&history.loaded()), expected);
    }

    #[test]
    fn days_in_one_batch_give_the_same_rows_and_keys_as_a_batch_for_each(history in any_history(true)) {
        let mut together = Store::new(history.design);
        let mut nightly = together.clone();
        let mut backfilled = together.clone();
        for Batch { first, inputs } in &history.batches {
            together.load(*first, inputs);
            backfilled.backfill(*first, inputs);
            for (number, input) in (*first..).zip(inputs.chunks(1)) {
                nightly.load(number, input);
            }
            for other in [&nightly, &backfilled] {
                prop_assert_eq!(together.table.show(), other.table.show());
                prop_assert_eq!(&together.fact_keys, &other.fact_keys);
            }
        }
    }

    #[test]
    fn the_log_takes_the_table_back_to_any_day(history in any_history(true), is_rewind in any::<bool>()) {
        let loaded = history.loaded();
        let mut nightly = Store::new(history.design);
        let mut table_before = vec![nightly.table.show()];
        for batch in &history.batches {
            for (number, input) in (batch.first..).zip(batch.inputs.chunks(1)) {
                nightly.load(number, input);
                table_before.truncate(number);
                table_before.push(nightly.table.show());
            }
        }
        for (number, expected) in (1..).zip(table_before) {
            let mut store = loaded.clone();
            store.undo_since(number, is_rewind);
            prop_assert_eq!(store.table.show(), expected, "since day {}", number);
        }
    }

    #[test]
    fn the_stages_take_the_table_back_batch_by_batch(history in any_history(true)) {
        let mut store = Store::new(history.design);
        let mut table_before = Vec::new();
        for batch in &history.batches {
            table_before.push(store.table.show());
            store.load(batch.first, &batch.inputs);
        }
        while let Some(expected) = table_before.pop() {
            store.undo_batch();
            prop_assert_eq!(store.table.show(), expected);
        }
    }

    #[test]
    fn a_rerun_gives_what_a_first_load_of_its_input_would(history in any_history(true)) {
        let mut first_load = Store::new(history.design);
        first_load.load(1, &history.final_inputs());
        prop_assert_eq!(Contents::of(&history.loaded()), Contents::of(&first_load));
    }
}
