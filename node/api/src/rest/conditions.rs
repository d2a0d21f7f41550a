//! `If-Match` and `If-None-Match` (RFC 9110, 13.1).

use http::header::{IF_MATCH, IF_NONE_MATCH};
use http::{HeaderMap, HeaderName};
pub(super) use quorate_services::keys::{Conditions, Tags};

use super::problem::Problem;

/// For each header. Every tag becomes a compare, and a transaction takes only so many.
const MAX_TAGS: usize = 100;

pub(super) fn entity_tag(version: i64) -> String {
    format!("\"{version}\"")
}

pub(super) fn parse(headers: &HeaderMap) -> Result<Conditions, Problem> {
    Ok(Conditions {
        if_match: parse_tags(headers, IF_MATCH)?,
        if_none_match: parse_tags(headers, IF_NONE_MATCH)?,
    })
}

/// It leaves out the tags that can match nothing.
fn parse_tags(headers: &HeaderMap, name: HeaderName) -> Result<Option<Tags>, Problem> {
    let lines: Vec<&[u8]> = headers.get_all(&name).iter().map(|line| line.as_bytes()).collect();
    if lines.is_empty() {
        return Ok(None);
    }
    let joined = lines.join(&b',');
    let joined = String::from_utf8_lossy(&joined);
    if joined.trim() == "*" {
        return Ok(Some(Tags::Any));
    }
    let tags = split_tags(&joined).ok_or_else(|| {
        Problem::BadRequest(format!("{name} must be * or quoted entity tags, such as \"7\""))
    })?;
    if tags.len() > MAX_TAGS {
        return Err(Problem::BadRequest(format!("{name} has over {MAX_TAGS} entity tags")));
    }
    // If-Match compares strongly, so a weak tag never satisfies it.
    let comparable = tags.into_iter().filter(|tag| !tag.weak || name == IF_NONE_MATCH);
    Ok(Some(Tags::Versions(comparable.filter_map(|tag| version(tag.text)).collect())))
}

struct Tag<'a> {
    weak: bool,
    text: &'a str,
}

/// A tag may itself hold commas, so splitting on them would not do.
fn split_tags(mut list: &str) -> Option<Vec<Tag<'_>>> {
    let mut tags = Vec::new();
    loop {
        list = list.trim_start_matches([' ', '\t', ',']);
        if list.is_empty() {
            return Some(tags);
        }
        let strong = list.strip_prefix("W/");
        let (text, rest) = strong.unwrap_or(list).strip_prefix('"')?.split_once('"')?;
        tags.push(Tag { weak: strong.is_some(), text });
        list = rest.trim_start();
        if !list.is_empty() && !list.starts_with(',') {
            return None;
        }
    }
}

/// Tags are compared as text, so `"07"` is not version 7.
fn version(text: &str) -> Option<i64> {
    text.parse().ok().filter(|&version: &i64| version > 0 && version.to_string() == text)
}
