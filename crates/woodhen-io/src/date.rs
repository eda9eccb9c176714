//! Dates as files spell them, to and from seconds since the start of 1970 in UTC.

use std::fmt::{self, Write};

use jiff::{
    SignedDuration,
    civil::{self, Date, DateTime, Time},
    fmt::strtime::BrokenDownTime,
};
use woodhen_core::{Error, Result};

const EPOCH: DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);

/// How to read a date such as `03/04/2021`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    /// Day, month, year.
    DayFirst,
    /// Month, day, year.
    MonthFirst,
    /// Year, month, day.
    YearFirst,
}

impl DateOrder {
    pub(crate) const ALL: [Self; 3] = [Self::YearFirst, Self::DayFirst, Self::MonthFirst];
}

impl fmt::Display for DateOrder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::DayFirst => "day first",
            Self::MonthFirst => "month first",
            Self::YearFirst => "year first",
        })
    }
}

fn seconds(moment: DateTime, offset: i32) -> f64 {
    let since = moment.duration_since(EPOCH);
    (since.as_secs() - i64::from(offset)) as f64 + f64::from(since.subsec_nanos()) / 1e9
}

fn in_full(short_year: i16) -> i16 {
    short_year + if short_year < 50 { 2000 } else { 1900 }
}

/// Takes from `shortest` to `longest` digits off the front.
fn digits(text: &mut &str, shortest: usize, longest: usize) -> Option<i32> {
    let count = text.bytes().take(longest).take_while(u8::is_ascii_digit).count();
    let (taken, rest) = text.split_at(count);
    *text = rest;
    (count >= shortest).then(|| taken.bytes().fold(0, |number, digit| number * 10 + i32::from(digit - b'0')))
}

fn eat(text: &mut &str, marks: &[char]) -> bool {
    text.strip_prefix(marks).map(|rest| *text = rest).is_some()
}

pub(crate) fn month_name(text: &mut &str) -> Option<i32> {
    #[rustfmt::skip]
    const MONTHS: [&str; 12] = [
        "january", "february", "march", "april", "may", "june",
        "july", "august", "september", "october", "november", "december",
    ];
    let (word, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_alphabetic).count());
    let names = |month: &str| month.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    let month = (word.len() >= 3).then(|| MONTHS.into_iter().position(names))??;
    *text = rest;
    Some(month as i32 + 1)
}

/// A date in one of the usual spellings, with an optional time and offset. `order` matters only where the
/// spelling leaves it open.
pub(crate) fn parse(mut text: &str, order: DateOrder) -> Option<f64> {
    let (year, month, day) = calendar_day(&mut text, order)?;
    let date = Date::new(year as i16, month.try_into().ok()?, day.try_into().ok()?).ok()?;
    if text.is_empty() {
        return Some(seconds(date.into(), 0));
    }
    eat(&mut text, &[',']);
    let time = eat(&mut text, &['T', ' ']).then(|| time_of_day(&mut text))??;
    Some(seconds(date.to_datetime(time), offset(text.trim_start())?))
}

fn calendar_day(text: &mut &str, order: DateOrder) -> Option<(i32, i32, i32)> {
    if let Some(month) = month_name(text) {
        let day = eat(text, &[' ']).then(|| digits(text, 1, 2))??;
        eat(text, &[',']);
        return Some((eat(text, &[' ']).then(|| digits(text, 4, 4))??, month, day));
    }
    let length = text.len();
    let first = digits(text, 1, 4)?;
    let first_length = length - text.len();
    let mark = text.chars().next().filter(|mark| matches!(mark, '-' | '/' | '.' | ' '))?;
    *text = &text[1..];
    let named = month_name(text);
    let second = named.or_else(|| digits(text, 1, 2).filter(|_| mark != ' '))?;
    let length = text.len();
    let third = eat(text, &[mark]).then(|| digits(text, 1, 4))??;
    let year = |short: i32| i32::from(in_full(short as i16));
    match (first_length, length - text.len() - 1, order) {
        (4, 1 | 2, _) => Some((first, second, third)),
        (1 | 2, 4, _) if named.is_some() || mark == '.' && order != DateOrder::MonthFirst => {
            Some((third, second, first))
        }
        (1 | 2, 4, DateOrder::DayFirst) => Some((third, second, first)),
        (1 | 2, 4, DateOrder::MonthFirst) => Some((third, first, second)),
        (1 | 2, 2, _) if named.is_some() => Some((year(third), second, first)),
        // With other marks, three short numbers are more often a version or a code.
        (1 | 2, 2, DateOrder::DayFirst) if mark == '/' => Some((year(third), second, first)),
        (1 | 2, 2, DateOrder::MonthFirst) if mark == '/' => Some((year(third), first, second)),
        (2, 2, DateOrder::YearFirst) if mark == '/' => Some((year(first), second, third)),
        _ => None,
    }
}

fn time_of_day(text: &mut &str) -> Option<Time> {
    let mut hour = digits(text, 1, 2)?;
    let minute = eat(text, &[':']).then(|| digits(text, 2, 2))??;
    let second = if eat(text, &[':']) { digits(text, 2, 2)? } else { 0 };
    let mut nanoseconds = 0;
    if eat(text, &['.', ',']) {
        let length = text.len();
        nanoseconds = digits(text, 1, 9)? * 10_i32.pow((9 + text.len() - length) as u32);
    }
    let half = text.trim_start().split_at_checked(2).unwrap_or_default();
    if let Some(afternoon) = ["am", "pm"].iter().position(|word| word.eq_ignore_ascii_case(half.0)) {
        (hour, *text) = ((1..=12).contains(&hour).then_some(hour % 12 + 12 * afternoon as i32)?, half.1);
    }
    Time::new(hour as i8, minute as i8, second as i8, nanoseconds).ok()
}

/// The seconds east of UTC in ``, `Z`, `UTC`, `+02`, `+0230` or `GMT+02:30`.
fn offset(text: &str) -> Option<i32> {
    let mut text = ["Z", "UTC", "GMT"].iter().find_map(|name| text.strip_prefix(name)).unwrap_or(text);
    if text.is_empty() {
        return Some(0);
    }
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let hours = eat(&mut text, &['+', '-']).then(|| digits(&mut text, 1, 2))??;
    eat(&mut text, &[':']);
    let minutes = if text.is_empty() { 0 } else { digits(&mut text, 2, 2)? };
    (text.is_empty() && hours < 24 && minutes < 60).then_some(sign * (hours * 3600 + minutes * 60))
}

/// A `strftime` pattern. What it leaves out is taken from the start of 1970.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Pattern {
    pub strftime: String,
    /// Whether an offset or the name of UTC follows.
    pub zoned: bool,
}

impl Pattern {
    pub fn parse(&self, text: &str) -> Option<f64> {
        let (mut parts, used) = BrokenDownTime::parse_prefix(&self.strftime, text).ok()?;
        let rest = text.get(used..)?;
        if !self.zoned && !rest.is_empty() {
            return None;
        }
        if let Some(moment) = parts.timestamp() {
            return Some(moment.as_duration().as_secs_f64());
        }
        if self.strftime.contains("%y") {
            parts.set_year(parts.year().map(|year| in_full(year % 100))).ok()?;
        }
        let date = match parts.day_of_year().is_some() || parts.iso_week().is_some() {
            true => parts.to_date(),
            false => {
                Date::new(parts.year().unwrap_or(1970), parts.month().unwrap_or(1), parts.day().unwrap_or(1))
            }
        };
        let offset = parts.offset().map_or_else(|| offset(rest), |offset| Some(offset.seconds()))?;
        Some(seconds(date.ok()?.to_datetime(parts.to_time().ok()?), offset))
    }
}

/// How much of a time a column of dates needs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Precision {
    Days,
    Seconds,
    Milliseconds,
    Microseconds,
}

impl Precision {
    pub fn of(dates: impl Iterator<Item = f64>) -> Self {
        let needed = |date: f64| match (date.fract() * 1e6).round() as i64 {
            0 if date % 86_400.0 == 0.0 || date.is_nan() => Self::Days,
            0 => Self::Seconds,
            micros if micros % 1000 == 0 => Self::Milliseconds,
            _ => Self::Microseconds,
        };
        dates.map(needed).max().unwrap_or(Self::Days)
    }
}

/// Appends a date in ISO 8601 form.
pub(crate) fn write(out: &mut String, date: f64, precision: Precision) -> Result<()> {
    let (decimals, unit) = if precision == Precision::Microseconds { (6, 1e6) } else { (3, 1e3) };
    let fraction = SignedDuration::from_micros(((date.fract() * unit).round() * (1e6 / unit)) as i64);
    let moment = EPOCH.checked_add(SignedDuration::from_secs(date as i64).saturating_add(fraction));
    let moment = moment.ok().filter(|moment| moment.year() >= 0).ok_or_else(|| {
        Error::data(format!("the date {date} is outside the years 0 to 9999; correct it")).with_value(date)
    })?;
    // Writing to a string cannot fail.
    _ = match precision {
        Precision::Days => write!(out, "{}", moment.date()),
        Precision::Seconds => write!(out, "{moment:.0}"),
        _ => write!(out, "{moment:.decimals$}"),
    };
    Ok(())
}
