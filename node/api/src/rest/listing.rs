//! A page of keys as JSON.

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};

use super::conditions::entity_tag;
use super::keys::{Entry, List, Page};
use super::request::ROOT;
use crate::Consistency;

/// A page ends early once it holds this many bytes of keys and values.
const MAX_PAGE_BYTES: usize = 4 << 20;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');

#[derive(Serialize)]
struct Listing<'a> {
    items: Vec<Item<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
}

struct Item<'a>(&'a Entry);

impl Serialize for Item<'_> {
    /// Text stays text. Bytes that are not UTF-8 go under another name, in base64.
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(3))?;
        for (name, binary_name, bytes) in
            [("key", "keyBase64", &self.0.key), ("value", "valueBase64", &self.0.value)]
        {
            match str::from_utf8(bytes) {
                Ok(text) => map.serialize_entry(name, text)?,
                Err(_) => map.serialize_entry(binary_name, &BASE64_STANDARD.encode(bytes))?,
            }
        }
        map.serialize_entry("etag", &entity_tag(self.0.version))?;
        map.end()
    }
}

pub(super) fn render(list: &List, page: &Page) -> Vec<u8> {
    let mut bytes = 0;
    let fitting = page.entries.iter().take_while(|entry| {
        let has_room = bytes < MAX_PAGE_BYTES;
        bytes += entry.key.len() + entry.value.len();
        has_room
    });
    let items = &page.entries[..fitting.count()];
    let more = page.more || items.len() < page.entries.len();
    let next = items.last().filter(|_| more).map(|last| next_page(list, &last.key));
    serde_json::to_vec(&Listing { items: items.iter().map(Item).collect(), next })
        .expect("a listing is only strings")
}

fn next_page(list: &List, last_key: &[u8]) -> String {
    let (prefix, after) =
        (percent_encode(&list.prefix, ESCAPED), percent_encode(last_key, ESCAPED));
    let consistency = match list.consistency {
        Consistency::Linearizable => "",
        Consistency::Local => "&consistency=local",
    };
    format!("{ROOT}?prefix={prefix}&after={after}&limit={}{consistency}", list.limit)
}
