//! Whether a column's values fit another type.

use super::FoundColumn;
use crate::model::{Column, ColumnType};

#[derive(Debug, PartialEq)]
pub enum Conversion {
    Wider,
    Narrower,
    Impossible,
}

pub fn stored_kind(found: &FoundColumn) -> Option<&ColumnType> {
    found.kinds.iter().find(|kind| matches!(kind, ColumnType::Decimal { .. })).or(found.kinds.first())
}

/// Whether the declared column could be the found one, either as it is or once that is widened or narrowed.
pub fn holds_values_of(column: &Column, found: &FoundColumn) -> bool {
    found.takes(column.kind)
        || stored_kind(found).is_some_and(|from| conversion(*from, column.kind) != Conversion::Impossible)
}

pub fn scale(kind: ColumnType) -> u8 {
    if let ColumnType::Decimal { scale, .. } = kind { scale } else { 0 }
}

pub fn conversion(from: ColumnType, to: ColumnType) -> Conversion {
    let magnitude = |kind| match kind {
        ColumnType::Bool => Some(2),
        ColumnType::Int => Some(1 << 31),
        ColumnType::Bigint => Some(1 << 63),
        ColumnType::Decimal { precision, scale } => Some(10_i128.pow((precision - scale).into())),
        _ => None,
    };
    let is_wider = match (from, to) {
        (ColumnType::Date, ColumnType::Timestamp) => true,
        (ColumnType::Varchar(from), ColumnType::Varchar(to)) => from <= to,
        (ColumnType::LongText, ColumnType::Varchar(_)) => false,
        _ => match magnitude(from).zip(magnitude(to)) {
            Some((before, after)) => before <= after && scale(from) <= scale(to),
            None => return Conversion::Impossible,
        },
    };
    if is_wider { Conversion::Wider } else { Conversion::Narrower }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_is_wider_only_if_it_holds_every_value() {
        for (from, to, expected) in [
            ("int", "bigint", Conversion::Wider),
            ("int", "decimal(10)", Conversion::Wider),
            ("int", "decimal(11,2)", Conversion::Narrower),
            ("decimal(9)", "int", Conversion::Wider),
            ("decimal(10)", "int", Conversion::Narrower),
            ("decimal(12,2)", "decimal(13,3)", Conversion::Wider),
            ("decimal(12,2)", "decimal(12,3)", Conversion::Narrower),
            ("decimal(12,2)", "decimal(20,1)", Conversion::Narrower),
            ("varchar(9)", "varchar(8)", Conversion::Narrower),
            ("date", "timestamp", Conversion::Wider),
            ("timestamp", "date", Conversion::Impossible),
            ("bigint", "double", Conversion::Impossible),
            ("int", "varchar(20)", Conversion::Impossible),
        ] {
            assert_eq!(conversion(from.parse().unwrap(), to.parse().unwrap()), expected, "{from} to {to}");
        }
    }
}
