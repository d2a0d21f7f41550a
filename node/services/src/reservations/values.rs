//! Dates, money and the other small values, as people write them.

use std::borrow::Cow;
use std::fmt;

use jiff::civil;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

const EPOCH: civil::Date = civil::date(1970, 1, 1);
const SECONDS_PER_DAY: i64 = 86_400;

/// Days since 1970. It shows as `ddMMyyyy`, and in JSON as `yyyy-MM-dd`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Date(pub i32);

/// Whole cents. In JSON it is a number of dollars.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Money(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum VehicleType {
    Sedan,
    #[serde(rename = "SUV")]
    Suv,
    Truck,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UserKind {
    Manager,
    Customer,
}

impl Date {
    pub fn parse(text: &str) -> Option<Self> {
        let number = |digits: &[u8]| {
            let digit = |sum: i16, byte: &u8| {
                byte.is_ascii_digit().then(|| sum * 10 + i16::from(byte - b'0'))
            };
            digits.iter().try_fold(0, digit)
        };
        let (year, month, day) = match text.as_bytes() {
            digits if digits.len() == 8 => (&digits[4..], &digits[2..4], &digits[..2]),
            iso @ [_, _, _, _, b'-', _, _, b'-', _, _] => (&iso[..4], &iso[5..7], &iso[8..]),
            _ => return None,
        };
        let date =
            civil::Date::new(number(year)?, number(month)? as i8, number(day)? as i8).ok()?;
        (date.year() > 0)
            .then(|| Self((date.duration_since(EPOCH).as_secs() / SECONDS_PER_DAY) as i32))
    }

    /// In UTC.
    pub fn at(unix_seconds: u64) -> Self {
        Self((unix_seconds / SECONDS_PER_DAY as u64) as i32)
    }

    fn civil(self) -> civil::Date {
        EPOCH.saturating_add(jiff::SignedDuration::from_secs(i64::from(self.0) * SECONDS_PER_DAY))
    }
}

impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let date = self.civil();
        write!(f, "{:02}{:02}{:04}", date.day(), date.month(), date.year())
    }
}

impl Serialize for Date {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(&self.civil())
        } else {
            self.0.serialize(serializer)
        }
    }
}

impl<'de> Deserialize<'de> for Date {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !deserializer.is_human_readable() {
            return i32::deserialize(deserializer).map(Self);
        }
        let date = Self::parse(&String::deserialize(deserializer)?);
        date.ok_or_else(|| de::Error::custom("a date is a real day, written yyyy-MM-dd"))
    }
}

impl JsonSchema for Date {
    fn schema_name() -> Cow<'static, str> {
        "Date".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "format": "date"})
    }
}

impl Money {
    /// The largest price, budget or top-up: a million dollars.
    pub const MAX: Self = Self(100_000_000);

    /// `None` unless it is whole cents, from nothing to [`Self::MAX`].
    pub fn from_dollars(dollars: f64) -> Option<Self> {
        let cents = (dollars * 100.0).round();
        let is_whole = (dollars * 100.0 - cents).abs() < 1e-4;
        (is_whole && (0.0..=Self::MAX.0 as f64).contains(&cents)).then_some(Self(cents as u64))
    }

    pub fn dollars(self) -> f64 {
        self.0 as f64 / 100.0
    }
}

/// As Java prints a double, which existing clients match on.
impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SCIENTIFIC_FROM: u64 = 1_000_000_000;
        match (self.0 / 100, self.0 % 100) {
            _ if self.0 >= SCIENTIFIC_FROM => {
                let text = format!("{:E}", self.dollars());
                f.write_str(&if text.contains('.') { text } else { text.replace('E', ".0E") })
            }
            (dollars, cents) if cents % 10 == 0 => write!(f, "{dollars}.{}", cents / 10),
            (dollars, cents) => write!(f, "{dollars}.{cents:02}"),
        }
    }
}

impl Serialize for Money {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            self.dollars().serialize(serializer)
        } else {
            self.0.serialize(serializer)
        }
    }
}

impl<'de> Deserialize<'de> for Money {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !deserializer.is_human_readable() {
            return u64::deserialize(deserializer).map(Self);
        }
        let money = Self::from_dollars(f64::deserialize(deserializer)?);
        money.ok_or_else(|| de::Error::custom("an amount is in whole cents, from 0 to 1000000"))
    }
}

impl JsonSchema for Money {
    fn schema_name() -> Cow<'static, str> {
        "Money".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "number"})
    }
}

impl VehicleType {
    pub fn parse(text: &str) -> Option<Self> {
        [Self::Sedan, Self::Suv, Self::Truck]
            .into_iter()
            .find(|it| it.as_str().eq_ignore_ascii_case(text.trim()))
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Sedan => "Sedan",
            Self::Suv => "SUV",
            Self::Truck => "Truck",
        }
    }
}

impl UserKind {
    pub(super) fn letter(self) -> char {
        if self == Self::Manager { 'M' } else { 'U' }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_real_dates_are_read() {
        assert_eq!(Date::parse("02011970"), Some(Date(1)));
        assert_eq!(Date::parse("2028-02-29").unwrap().to_string(), "29022028");
        assert_eq!(Date::parse("01010001").unwrap().to_string(), "01010001");
        for bad in [
            "29022027",
            "00012027",
            "01132027",
            "1012027",
            "+1012027",
            "2027/01/01",
            "01010000",
            "é012027",
        ] {
            assert_eq!(Date::parse(bad), None, "{bad}");
        }
    }

    #[test]
    fn money_is_whole_cents_and_prints_as_in_java() {
        let printed =
            [920.0, 99.5, 19.99, 0.07, 0.0].map(|it| Money::from_dollars(it).unwrap().to_string());
        assert_eq!(printed, ["920.0", "99.5", "19.99", "0.07", "0.0"]);
        assert_eq!(
            [Money(1_000_000_000), Money(1_234_567_891)].map(|it| it.to_string()),
            ["1.0E7", "1.234567891E7"]
        );
        for bad in [-1.0, -0.01, f64::NAN, f64::INFINITY, 0.005, 1_000_000.01] {
            assert_eq!(Money::from_dollars(bad), None, "{bad}");
        }
    }
}
