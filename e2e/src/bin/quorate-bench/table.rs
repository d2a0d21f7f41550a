//! Figures, targets, and the Markdown tables that show them.

use std::fmt;

use comfy_table::presets::ASCII_MARKDOWN;

/// One figure, taken once in each round.
#[derive(Clone, Default)]
pub struct Samples(Vec<f64>);

impl FromIterator<f64> for Samples {
    fn from_iter<I: IntoIterator<Item = f64>>(samples: I) -> Self {
        let mut samples: Vec<f64> = samples.into_iter().collect();
        samples.sort_by(f64::total_cmp);
        Self(samples)
    }
}

impl Samples {
    pub fn median(&self) -> f64 {
        self.0[(self.0.len() - 1) / 2].midpoint(self.0[self.0.len() / 2])
    }

    pub fn sum(&self) -> f64 {
        self.0.iter().sum()
    }

    pub fn max(&self) -> f64 {
        self.0[self.0.len() - 1]
    }
}

impl fmt::Display for Samples {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}-{})", figure(self.median()), figure(self.0[0]), figure(self.max()))
    }
}

/// To about three digits.
pub fn figure(value: f64) -> String {
    let decimals = match value {
        _ if value.fract() == 0.0 => 0,
        100.0.. => 0,
        10.0.. => 1,
        _ => 2,
    };
    format!("{value:.decimals$}")
}

#[derive(Clone, Copy)]
pub enum Goal {
    AtLeast(f64),
    AtMost(f64),
}

impl Goal {
    pub fn judge(self, value: f64) -> String {
        let (words, bound, is_met) = match self {
            Self::AtLeast(bound) => ("at least", bound, value >= bound),
            Self::AtMost(bound) => ("at most", bound, value <= bound),
        };
        format!("{words} {bound}: {}", if is_met { "met" } else { "MISSED" })
    }
}

pub struct Table {
    title: String,
    rows: comfy_table::Table,
}

impl Table {
    pub fn new(title: impl Into<String>, header: &[&str]) -> Self {
        let mut rows = comfy_table::Table::new();
        rows.load_style(ASCII_MARKDOWN).set_header(header);
        Self { title: title.into(), rows }
    }

    pub fn add(&mut self, row: impl IntoIterator<Item = String>) {
        self.rows.add_row(row);
    }

    /// A figure that has no peer. The goal is for its median.
    pub fn add_alone(&mut self, name: &str, samples: Samples, goal: Option<Goal>) {
        let verdict = goal.map(|goal| goal.judge(samples.median()));
        self.add([name.into(), samples.to_string(), verdict.unwrap_or_default()]);
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n\n{}", self.title, self.rows)
    }
}

pub const COMPARISON: [&str; 5] = ["", "etcd", "Quorate", "ratio", "target"];

/// The cells under [`COMPARISON`]. The goal is for the ratio of the medians.
pub fn compare(name: &str, [etcd, quorate]: [Samples; 2], goal: Option<Goal>) -> [String; 5] {
    let ratio = quorate.median() / etcd.median();
    let verdict = goal.map(|goal| goal.judge(ratio)).unwrap_or_default();
    [name.into(), etcd.to_string(), quorate.to_string(), format!("{ratio:.2}"), verdict]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comparison_judges_the_ratio_of_the_medians() {
        let samples =
            || [[30.0, 10.0, 20.0].into_iter().collect(), [60.0, 40.0].into_iter().collect()];
        let cells = compare("puts", samples(), Some(Goal::AtLeast(2.0)));
        assert_eq!(cells, ["puts", "20 (10-30)", "50 (40-60)", "2.50", "at least 2: met"]);
        assert_eq!(compare("", samples(), Some(Goal::AtMost(2.0)))[4], "at most 2: MISSED");
    }
}
