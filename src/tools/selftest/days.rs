//! Each day's input, and the rows that it must give.

use chrono::NaiveDate;

pub const MEMBER: &str = "member";
pub const ITEM: &str = "item";
pub const SALE: &str = "sale";
pub const TOTAL: &str = "total";
pub const READING: &str = "reading_with_the_longest_name_allowed";

/// The path of each input, and its header.
pub const FILES: [(&str, &str); 4] = [
    ("member/{date}.csv", "code,level"),
    ("item/{date}.csv", "item_id,size"),
    ("sale/{date}.csv", "date,number,code,item_id,order,amount"),
    ("reading.csv", "taken,exact,big,ratio,flag,note"),
];

type Lines = &'static [&'static str];

/// One day of input. In its rows, `D1` to `D4` stand for the days and `OPEN` for the end of a current version.
#[derive(Clone, Copy)]
pub struct Day {
    pub date: NaiveDate,
    /// The lines of each input, in the order of `FILES`.
    pub input: [Lines; 4],
}

/// Rows have no surrogate keys: a lookup is shown as the member's key and `valid_from`.
pub struct Answers {
    /// The day's own rows.
    pub sales: Lines,
    pub totals: Lines,
    pub readings: Lines,
    /// The versions that the day closes, and the members that are current after it.
    pub closed: Lines,
    pub current: Lines,
    pub items: Lines,
}

const fn date(month: u32, day: u32) -> NaiveDate {
    NaiveDate::from_ymd_opt(2024, month, day).expect("a real date")
}

/// This stands for the space at the end of a key or a group, on a server that would ignore that.
pub const LAST_SPACE: &str = "_";

pub fn without_last_spaces(input: &str) -> String {
    ["a", "e"].iter().fold(input.to_owned(), |input, key| {
        input.replace(&format!("{key} ,"), &format!("{key}{LAST_SPACE},"))
    })
}

pub fn with_dates(line: &str) -> String {
    let days = [("D1", FIRST), ("D2", SECOND), ("D3", THIRD), ("D4", FOURTH)];
    let line = line.replace("OPEN", &crate::model::OPEN.to_string());
    days.iter().fold(line, |line, (name, day)| line.replace(name, &day.date.to_string()))
}

/// This day has keys and groups that differ only in case, an accent or a trailing space, and values at their types'
/// limits.
pub const FIRST: Day = Day {
    date: date(2, 27),
    input: [
        &["a,x", "A,x", "a ,x", "e,x", "é,x", "n,"],
        &["1,S", "2,M"],
        &[
            "D1,1,a,1,e,0.10",
            "D1,2,A,2,E,0.20",
            "D1,3,a ,9,e ,-0.05",
            "D1,4,é,,é,9999999999.99",
            "D1,5,e,1,,",
            "D1,6,n,1,e,0.010",
            "D1,7,n,1,e,0",
        ],
        &[
            "D1 00:00:00,9999999999999999999999999999.9999999999,9223372036854775807,0.30000000000000004,true,éééé",
            "D1 12:00:00,,,,,",
            r"D1 23:59:59.999999,-0.0000000001,-9223372036854775808,1.7976931348623157e308,false,\N' ",
            "D1 13:00:00,0.00000000001,1,1,true,fine",
            "D1 14:00:00,1,1,1,true,wider",
            "D2 00:00:00,1,1,1,true,next",
        ],
    ],
};

/// The first day's readings that are read, loaded, rejected and filtered.
pub const FIRST_READING_COUNTS: [u64; 4] = [6, 3, 2, 1];

/// Attributes change as slightly as they can. The month's partition is restaged with its first day.
pub const SECOND: Day = Day {
    date: date(2, 28),
    input: [
        &["a,X", "A,x ", "a ,", "é,x", "n,x"],
        &["2,L"],
        &["D2,1,a,2,e,1", "D2,2,é,1,e,2"],
        &["D2 01:00:00,1,1,1,,", "D2 02:00:00,2,2,2,,", "D2 03:00:00,3,3,3,,"],
    ],
};

/// This day's reading is the smaller part of the month, and so goes in without an exchange.
pub const THIRD: Day = Day {
    date: date(2, 29),
    input: [
        &["a,y", "A,x ", "a ,", "é,z", "n,x"],
        &[],
        &["D3,1,a,1,e,2.50", "D3,3,é,2,e,4"],
        &["D3 04:00:00,4,4,4,,"],
    ],
};

/// This day shares one new version with `THIRD`, and its facts point at another that `THIRD` lacks.
pub const THIRD_OTHERWISE: Day = Day {
    date: THIRD.date,
    input: [
        &["a,y", "A,x ", "a ,", "é,x", "n,x", "new,x"],
        &["1,XS"],
        &["D3,1,a,1,e,2", "D3,2,new,1,E,3"],
        &["D3 05:00:00,5,5,5,,"],
    ],
};

/// This day starts a month.
pub const FOURTH: Day = Day {
    date: date(3, 1),
    input: [&["a,w", "A,x ", "a ,", "é,z", "n,x"], &["1,XL"], &["D4,1,a,1,e,5"], &["D4 06:00:00,6,6,6,,"]],
};

pub const FOURTH_WITH_A_BAD_SALE: Day = fourth_with(&["D4,1,a,1,e,5", "D4,2,gone,1,e,5"]);
pub const FOURTH_WITHOUT_SALES: Day = fourth_with(&[]);

const fn fourth_with(sales: Lines) -> Day {
    let mut day = FOURTH;
    day.input[2] = sales;
    day
}

/// The known answers for `FIRST`, `SECOND`, `THIRD` and `FOURTH`.
pub const ANSWERS: [Answers; 4] = [
    Answers {
        sales: &[
            "D1|1|a@D1|1|e|0.10",
            "D1|2|A@D1|2|E|0.20",
            "D1|3|a @D1|NULL|e |-0.05",
            "D1|4|é@D1|NULL|é|9999999999.99",
            "D1|5|e@D1|1|NULL|NULL",
            "D1|6|n@D1|1|e|0.01",
            "D1|7|n@D1|1|e|0.00",
        ],
        totals: &[
            "D1|e|3|0.11|0.036667",
            "D1|E|1|0.20|0.200000",
            "D1|e |1|-0.05|-0.050000",
            "D1|é|1|9999999999.99|9999999999.990000",
            "D1|NULL|1|NULL|NULL",
        ],
        readings: &[
            "D1 00:00:00|9999999999999999999999999999.9999999999|9223372036854775807|0.30000000000000004|1|éééé",
            "D1 12:00:00|NULL|NULL|NULL|NULL|NULL",
            r"D1 23:59:59.999999|-0.0000000001|-9223372036854775808|1.7976931348623157e308|0|\N' ",
        ],
        closed: &[],
        current: &[
            "a|x|D1|OPEN",
            "A|x|D1|OPEN",
            "a |x|D1|OPEN",
            "e|x|D1|OPEN",
            "é|x|D1|OPEN",
            "n|NULL|D1|OPEN",
        ],
        items: &["NULL|NULL", "1|S", "2|M"],
    },
    Answers {
        sales: &["D2|1|a@D2|2|e|1.00", "D2|2|é@D1|1|e|2.00"],
        totals: &["D2|e|2|3.00|1.500000"],
        readings: &[
            "D2 01:00:00|1.0000000000|1|1.0|NULL|NULL",
            "D2 02:00:00|2.0000000000|2|2.0|NULL|NULL",
            "D2 03:00:00|3.0000000000|3|3.0|NULL|NULL",
        ],
        closed: &["a|x|D1|D2", "A|x|D1|D2", "a |x|D1|D2", "e|x|D1|D2", "n|NULL|D1|D2"],
        current: &["a|X|D2|OPEN", "A|x |D2|OPEN", "a |NULL|D2|OPEN", "é|x|D1|OPEN", "n|x|D2|OPEN"],
        items: &["NULL|NULL", "1|S", "2|L"],
    },
    Answers {
        sales: &["D3|1|a@D3|1|e|2.50", "D3|3|é@D3|2|e|4.00"],
        totals: &["D3|e|2|6.50|3.250000"],
        readings: &["D3 04:00:00|4.0000000000|4|4.0|NULL|NULL"],
        closed: &["a|X|D2|D3", "é|x|D1|D3"],
        current: &["a|y|D3|OPEN", "A|x |D2|OPEN", "a |NULL|D2|OPEN", "é|z|D3|OPEN", "n|x|D2|OPEN"],
        items: &["NULL|NULL", "1|S", "2|L"],
    },
    Answers {
        sales: &["D4|1|a@D4|1|e|5.00"],
        totals: &["D4|e|1|5.00|5.000000"],
        readings: &["D4 06:00:00|6.0000000000|6|6.0|NULL|NULL"],
        closed: &["a|y|D3|D4"],
        current: &["a|w|D4|OPEN", "A|x |D2|OPEN", "a |NULL|D2|OPEN", "é|z|D3|OPEN", "n|x|D2|OPEN"],
        items: &["NULL|NULL", "1|XL", "2|L"],
    },
];

/// A table's rows once this many days are loaded.
pub fn expected(table: &str, days: usize) -> Vec<String> {
    let last = &ANSWERS[days - 1];
    let all = &ANSWERS[..days];
    let history = |rows: fn(&Answers) -> Lines| all.iter().flat_map(rows).copied().collect::<Vec<_>>();
    let rows = match table {
        MEMBER => [&history(|day| day.closed), last.current].concat(),
        ITEM => last.items.to_vec(),
        SALE => history(|day| day.sales),
        TOTAL => history(|day| day.totals),
        READING => history(|day| day.readings),
        other => unreachable!("the self-test has no table `{other}`"),
    };
    rows.into_iter().map(with_dates).collect()
}
