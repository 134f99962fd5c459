//! The optimizer's rules for dimensions: which of their members the loader reads, and where facts get their keys.

use bytesize::ByteSize;
use chrono::NaiveDate;

use super::choices::Choice;
use super::memory::{self, MIB};
use super::planner::Catalog;
use super::probing::can_probe;
use super::schedule::{Schedule, SourceSchedule};
use crate::model::{
    ColumnType, DateRange, Dimension, Fact, Place, Portion, Size, Strategy, TableSet, Warehouse,
};

/// Asking for a member by its key costs as much as reading this many in one pass over the table.
const PROBE_COST: u64 = 7;
/// This many members are read as quickly as any one of them.
const FEW_MEMBERS: u64 = 500;

/// Whether it is quicker to ask for `named` keys than to read all `members`.
pub fn is_worth_probing(named: u64, members: u64) -> bool {
    FEW_MEMBERS + named * PROBE_COST < members
}

/// Which of a dimension's current members the loader reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// It holds them all.
    All,
    /// It holds those that the input names. Where all would fit, it reads the others too once that is quicker.
    Named { may_read_all: bool },
    /// All are sorted on disk, and pass the sorted input. It holds only those that facts name, if it gives them their keys.
    Sorted,
}

/// How the dimensions are read, and how many days the batch can hold for that.
#[derive(Clone, Debug)]
pub struct Lookups {
    pub days: DateRange,
    /// In the order of the warehouse's dimensions.
    chosen: Vec<Chosen>,
    /// The memory that the budget leaves for all dimensions together.
    available: u64,
}

#[derive(Clone, Copy, Debug)]
struct Chosen {
    demand: Demand,
    reading: Reading,
    is_joined: bool,
    /// Whether the budget has room for all members.
    fits: bool,
}

/// What the first day asks of a dimension.
#[derive(Clone, Copy, Debug)]
struct Demand {
    members: Size,
    /// The rows of its own input, and the lookups of the facts' rows. They are `None` where the input cannot be sampled.
    own_rows: Option<u64>,
    lookups: Option<u64>,
    /// The memory that its own input adds.
    added: u64,
    /// Why the input must meet every member.
    needs_all: Option<&'static str>,
    can_probe: bool,
    /// Whether the batch before has left all members in memory.
    is_held: bool,
    /// Whether its own rows, or those of all its facts, stay in the server.
    stays: bool,
    /// Whether any of its facts stays there, which names its members only as it hands rows over.
    has_landed_user: bool,
}

impl Demand {
    fn named(&self, is_joined: bool) -> u64 {
        self.own_rows.unwrap_or(0) + if is_joined { 0 } else { self.lookups.unwrap_or(0) }
    }

    fn bytes_of_all(&self) -> u64 {
        memory::of_members(self.members) + self.added
    }

    fn bytes_of_named(&self, is_joined: bool) -> u64 {
        memory::of_named(self.members, self.named(is_joined)) + self.added
    }

    fn names_few(&self, is_joined: bool) -> bool {
        self.can_probe && !self.is_held && is_worth_probing(self.named(is_joined), self.members.rows)
    }
}

/// All that the choice for a window of days goes by.
pub(super) struct Window<'a, E> {
    pub strategy: &'a Strategy,
    pub warehouse: &'a Warehouse,
    pub schedule: &'a Schedule<'a>,
    pub catalog: &'a Catalog,
    pub days: DateRange,
    /// The tables whose rows stay in the server.
    pub landed: TableSet<'a>,
    pub members: &'a [Size],
    /// The choice for the window before.
    pub before: Option<&'a Lookups>,
    /// Estimates a table's input for a day.
    pub estimate: E,
}

/// The estimated input of one day, in the warehouse's order.
struct DayInput {
    dimensions: Vec<Option<Size>>,
    facts: Vec<Option<Size>>,
    /// The memory that the day takes apart from the members.
    bytes: u64,
}

impl<E: Fn(&SourceSchedule, NaiveDate) -> Option<Size>> Window<'_, E> {
    /// The smallest dimensions get their share of the budget first. The batch ends before a day that would not fit, and
    /// after one day unless all members fit, since the server's join sees only committed versions and one day's new ones.
    pub fn choose(&self) -> Lookups {
        let Self { strategy, warehouse, days, .. } = *self;
        let input = self.input_on(days.start);
        let available = strategy.memory.saturating_sub(input.bytes);
        let mut demands: Vec<_> = (0..self.members.len()).map(|at| (at, self.demand(at, &input))).collect();
        demands.sort_by_key(|(at, demand)| (!warehouse.needs_keys_in_loader(*at), demand.bytes_of_all()));

        let mut total = 0;
        let mut chosen = Vec::new();
        for (position, demand) in demands {
            let own = self.choose_for(position, demand, available.saturating_sub(total));
            total += own.bytes();
            chosen.push((position, own));
        }
        chosen.sort_by_key(|(position, _)| *position);
        let chosen: Vec<_> = chosen.into_iter().map(|(_, chosen)| chosen).collect();

        let mut last = days.start;
        if chosen.iter().all(|own| own.fits && !own.is_joined) && self.landed.is_empty() {
            for day in days.days().skip(1) {
                let input = self.input_on(day);
                total += (0..chosen.len()).map(|position| self.added(position, &input)).sum::<u64>();
                if total > strategy.memory.saturating_sub(input.bytes) && strategy.lookup.is_none() {
                    break;
                }
                last = day;
            }
        }
        Lookups { days: DateRange::inclusive(days.start, last), chosen, available }
    }

    fn input_on(&self, day: NaiveDate) -> DayInput {
        let Self { strategy, warehouse, schedule, .. } = *self;
        let mut bytes = memory::BASE_BYTES;
        let mut estimate = |source: &SourceSchedule, fact: Option<&Fact>| {
            if !source.has_input_on(day) {
                return Some(Size::default());
            }
            let input = (self.estimate)(source, day);
            let passing = memory::passing(source, input);
            bytes += fact.map_or(memory::of_source(passing), |fact| memory::of_fact(strategy, fact, passing));
            input
        };
        let dimensions = schedule.dimensions.iter().map(|source| estimate(source, None)).collect();
        let facts = schedule.facts.iter().zip(&warehouse.facts);
        let facts = facts.map(|(source, fact)| estimate(source, Some(fact))).collect();
        DayInput { dimensions, facts, bytes }
    }

    fn added(&self, position: usize, input: &DayInput) -> u64 {
        let own = input.dimensions[position].unwrap_or_default();
        memory::of_input(&self.warehouse.dimensions[position], self.members[position], own)
    }

    fn demand(&self, position: usize, input: &DayInput) -> Demand {
        let Self { warehouse, landed, .. } = self;
        let dimension = &warehouse.dimensions[position];
        let users = warehouse.facts.iter().zip(&input.facts).flat_map(|(fact, input)| {
            fact.lookups().filter(|(_, lookup)| lookup.dimension == position).map(move |_| (fact, *input))
        });
        let users: Vec<_> = users.collect();
        let is_landed = landed.contains(dimension.name.as_str());
        let has_only_landed_users =
            !users.is_empty() && users.iter().all(|(fact, _)| landed.contains(fact.name.as_str()));
        let reasons = [
            (is_landed, "its rows stay in the server"),
            (
                dimension.closes_absent() && self.schedule.dimensions[position].has_input_on(self.days.start),
                "a snapshot closes the members that it lacks",
            ),
            (
                dimension.key_columns().any(|column| column.kind == ColumnType::Double),
                "the table may hold a double in its key with other digits",
            ),
        ];
        Demand {
            members: self.members[position],
            own_rows: input.dimensions[position].map(|own| own.rows),
            lookups: users.iter().map(|(_, input)| input.map(|input| input.rows)).sum(),
            added: self.added(position, input),
            needs_all: reasons.into_iter().find(|(applies, _)| *applies).map(|(_, why)| why),
            can_probe: self.catalog.get(&dimension.name).is_some_and(|state| can_probe(dimension, state)),
            is_held: self.before.is_some_and(|before| before.reading(position) == Reading::All),
            has_landed_user: users.iter().any(|(fact, _)| landed.contains(fact.name.as_str())),
            stays: !warehouse.needs_keys_in_loader(position) && (is_landed || has_only_landed_users),
        }
    }

    fn choose_for(&self, position: usize, demand: Demand, room: u64) -> Chosen {
        let Self { strategy, warehouse, .. } = *self;
        let dimension = &warehouse.dimensions[position];
        let may_name = demand.needs_all.is_none() && strategy.members != Some(Portion::All);
        let prefers_named =
            |is_joined| may_name && (strategy.members == Some(Portion::Named) || demand.names_few(is_joined));
        let own_fits = may_name && demand.own_rows.is_some() && demand.bytes_of_named(true) <= room;
        let named_fit = own_fits && demand.lookups.is_some() && demand.bytes_of_named(false) <= room;
        let fits = demand.bytes_of_all() <= room || strategy.lookup == Some(Place::Loader);
        let is_joined = !warehouse.needs_keys_in_loader(position)
            && (demand.stays || strategy.lookup == Some(Place::Server) || !fits && !named_fit);
        // A computed key is checked against those of the members that are held, so none can be let go.
        let can_sort = dimension.key_formula.is_none()
            && !dimension.key_columns().any(|column| column.kind == ColumnType::Double);

        let only_named = Reading::Named { may_read_all: false };
        let reading = match (is_joined, fits) {
            (true, _) if own_fits && prefers_named(true) => only_named,
            (true, _) => Reading::Sorted,
            (false, _) if demand.has_landed_user => Reading::All,
            (false, true) if prefers_named(false) => Reading::Named { may_read_all: true },
            (false, true) => Reading::All,
            (false, false) if own_fits || may_name && !can_sort => only_named,
            (false, false) if can_sort => Reading::Sorted,
            (false, false) => Reading::All,
        };
        Chosen { demand, reading, is_joined, fits }
    }
}

impl Chosen {
    /// Its share of the budget.
    fn bytes(&self) -> u64 {
        let Self { demand, reading, is_joined, .. } = self;
        match reading {
            Reading::All | Reading::Named { may_read_all: true } => demand.bytes_of_all(),
            Reading::Named { .. } => demand.bytes_of_named(*is_joined),
            Reading::Sorted if *is_joined => 0,
            Reading::Sorted => memory::of_named(demand.members, demand.lookups.unwrap_or(0)),
        }
    }

    fn members(&self, strategy: &Strategy, dimension: &Dimension) -> Choice {
        let Self { demand, reading, is_joined, fits } = *self;
        let chosen = match reading {
            Reading::All => "all are read",
            Reading::Named { .. } => "only those that the input names are read",
            Reading::Sorted => "all are sorted on disk",
        };
        let is_named = matches!(reading, Reading::Named { .. });
        let (named, members) = (demand.named(is_joined), demand.members.rows);
        let why = match demand.needs_all {
            Some(why) => why.to_owned(),
            None if strategy.members.is_some_and(|portion| (portion == Portion::Named) == is_named) => {
                "the strategy says so".to_owned()
            }
            None if demand.has_landed_user && !is_joined => "a fact's rows stay in the server".to_owned(),
            None if !fits && !is_joined => "all of them do not fit the budget".to_owned(),
            None if !demand.can_probe => "no index of the table finds a member by its key".to_owned(),
            None if demand.is_held => "the batch before has read them".to_owned(),
            None if !is_named && (demand.names_few(is_joined) || strategy.members.is_some()) => {
                "the input may name more than fit the budget".to_owned()
            }
            None if members <= FEW_MEMBERS => format!("it has no more than {FEW_MEMBERS}"),
            None => {
                let cost = format!("asking for one by its key costs as much as reading {PROBE_COST}");
                match demand.own_rows.zip(demand.lookups.or(is_joined.then_some(0))) {
                    Some(_) => format!("the input names about {named} of {members}, and {cost}"),
                    None => {
                        format!("the input's rows are not known yet, there are {members} members, and {cost}")
                    }
                }
            }
        };
        Choice::new(&dimension.name, "members", chosen, why)
    }
}

impl Lookups {
    pub fn reading(&self, dimension: usize) -> Reading {
        self.chosen[dimension].reading
    }

    /// The positions of the dimensions that are joined in the server.
    pub(super) fn joined(&self) -> Vec<usize> {
        (0..self.chosen.len()).filter(|&position| self.chosen[position].is_joined).collect()
    }

    pub(super) fn choices(&self, strategy: &Strategy, warehouse: &Warehouse) -> Vec<Choice> {
        let size = |bytes: u64| format!("{} MiB", bytes.div_ceil(MIB));
        let choices = |(position, own): (usize, &Chosen)| {
            let (chosen, bytes, fit) = if own.is_joined {
                ("in the server", own.demand.bytes_of_all(), "too much beside the smaller dimensions")
            } else {
                ("in the loader", own.bytes(), "which fits, and is much quicker than a join")
            };
            let why = match strategy.lookup {
                _ if warehouse.needs_keys_in_loader(position) => {
                    "inferred members, computed keys and facts' changes need that".to_owned()
                }
                _ if own.demand.stays => "its rows or its facts' stay there".to_owned(),
                Some(_) => "the strategy says so".to_owned(),
                None => format!(
                    "a budget of {} leaves {} for members, and these and their input take up to {}, {fit}",
                    ByteSize(strategy.memory),
                    size(self.available),
                    size(bytes)
                ),
            };
            let dimension = &warehouse.dimensions[position];
            [Choice::new(&dimension.name, "lookup", chosen, why), own.members(strategy, dimension)]
        };
        self.chosen.iter().enumerate().flat_map(choices).collect()
    }
}
