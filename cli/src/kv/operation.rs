//! What can be asked of a store, and how its replies are shown.

use std::io::{self, Write};

use bytes::Bytes;

pub enum Operation {
    Put { key: Vec<u8>, value: Bytes },
    Get { key: Vec<u8> },
    Delete { key: Vec<u8> },
}

#[derive(Debug, PartialEq, Eq)]
pub enum Reply {
    Set,
    Value(Bytes),
    Deleted,
    Missing,
}

impl Operation {
    pub fn key(&self) -> &[u8] {
        let (Self::Put { key, .. } | Self::Get { key } | Self::Delete { key }) = self;
        key
    }
}

impl Reply {
    /// The words for a missing key are also a legal value, so they never go to standard output.
    pub fn print(&self, after_value: &str) -> io::Result<()> {
        let mut out = io::stdout().lock();
        match self {
            Self::Set => writeln!(out, "KEY Value Successfully Set")?,
            Self::Value(value) => out.write_all(&[value, after_value.as_bytes()].concat())?,
            Self::Deleted => writeln!(out, "Key-Value Successfully Deleted")?,
            Self::Missing => writeln!(io::stderr(), "KEY does not exist")?,
        }
        out.flush()
    }
}
