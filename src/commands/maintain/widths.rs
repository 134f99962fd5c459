//! How wide the partitions of a dimension's closed versions are.
//!
//! A join on the surrogate key probes each partition, so there must be few. A load closes versions into the recent
//! partition and writes all over its indexes, so that partition must stay small. `maintain` moves older versions out.

use crate::db::Partition;

/// A partition of no more versions than this is read at once, however few the members are.
const FEW_VERSIONS: u64 = 10_000;
/// A partition of this many versions takes minutes to copy. Avoiding that copy is worth one more probe in a join.
const MANY_VERSIONS: u64 = 10_000_000;
/// Such a partition is copied again only when it would grow by one part in this many.
const GROWTH: u64 = 4;
/// The other two partitions are the recent and the current one.
const MOST_DATED: usize = Partition::MOST_WIDE - 2;

/// Where a dimension's versions are.
#[derive(Clone, Copy, Default)]
pub struct Census {
    /// How many dated partitions come before the recent one.
    pub dated: usize,
    /// The versions in the first dated partition.
    pub oldest: u64,
    /// The versions in the other dated partitions.
    pub later: u64,
    pub recent: u64,
    pub current: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Widening {
    /// All closed versions go into the recent partition.
    AllRecent,
    /// All closed versions go into one dated partition.
    AllDated,
    /// The oldest partition stays, and the other closed versions go into a second one.
    AfterOldest,
}

/// How many versions the recent partition may hold. Up to this size, it costs a load no more than the
/// partition of the current versions does.
pub fn most_recent(current: u64) -> u64 {
    current.max(FEW_VERSIONS)
}

impl Census {
    /// None if the partitions are fine as they are.
    pub fn widening(self) -> Option<Widening> {
        let Self { dated, oldest, later, recent, current } = self;
        if oldest + later + recent <= most_recent(current) {
            (dated > 0).then_some(Widening::AllRecent)
        } else if dated <= MOST_DATED && recent <= most_recent(current) {
            None
        } else if oldest >= MANY_VERSIONS && oldest > (later + recent) * GROWTH {
            Some(Widening::AfterOldest)
        } else {
            Some(Widening::AllDated)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The census after each of 120 months of upkeep, and how many versions were copied in all.
    fn ten_years(current: u64, closed_a_month: u64) -> (Vec<Census>, u64) {
        let mut census = Census { current, ..Census::default() };
        let mut months = Vec::new();
        let mut copied = 0;
        for _ in 0..120 {
            census.recent += closed_a_month;
            let Census { oldest, later, recent, .. } = census;
            census = match census.widening() {
                None => census,
                Some(Widening::AllRecent) => unreachable!("no version expires"),
                Some(Widening::AllDated) => {
                    copied += oldest + later + recent;
                    Census { dated: 1, oldest: oldest + later + recent, later: 0, recent: 0, current }
                }
                Some(Widening::AfterOldest) => {
                    copied += later + recent;
                    Census { dated: 2, oldest, later: later + recent, recent: 0, current }
                }
            };
            assert_eq!(census.widening(), None, "a second upkeep has nothing to do");
            months.push(census);
        }
        (months, copied)
    }

    #[test]
    fn ten_years_leave_few_partitions_and_a_small_recent_one() {
        for (current, closed_a_month, most_partitions) in [
            (50, 30, 2),
            (1_000_000, 8_000, 2),
            (1_000_000, 30_000, 3),
            (1_000_000, 3_000_000, Partition::MOST_WIDE),
        ] {
            let (months, _) = ten_years(current, closed_a_month);
            assert_eq!(months.iter().map(|month| month.dated + 2).max(), Some(most_partitions));
            assert!(months.iter().all(|month| month.recent <= most_recent(current)));
        }
    }

    #[test]
    fn a_large_history_is_not_copied_whole_each_month() {
        let (_, copied) = ten_years(1_000_000, 3_000_000);
        let whole_each_month: u64 = (1..=120).map(|month| month * 3_000_000).sum();
        assert!(copied * 4 < whole_each_month, "{copied}");
    }

    #[test]
    fn daily_partitions_become_one_or_two() {
        let daily = Census { dated: 365, oldest: 10, later: 5_000, recent: 0, current: 100 };
        assert_eq!(daily.widening(), Some(Widening::AllRecent));
        assert_eq!(Census { later: 50_000, ..daily }.widening(), Some(Widening::AllDated));
    }
}
