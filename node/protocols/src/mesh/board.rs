//! The latest bulletin of every member, in the order in which they came. A neighbour is up to date
//! once it has acknowledged the last position, so spreading needs one number for each edge.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{MEMBERS_MAX, MemberId};
use crate::detector::Boot;

/// With the longest name, a bulletin and the figures of this many links fill a datagram.
pub(super) const LINKS_MAX: usize = 18;
/// There is room for members whose roster has not arrived yet.
const POSTS_MAX: usize = 2 * MEMBERS_MAX;

/// What one member says of its neighbours.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Bulletin {
    pub name: String,
    pub boot: Boot,
    version: u64,
    pub is_leaving: bool,
    pub hears: Vec<MemberId>,
    /// Each with the boot that has fallen silent, so that a successor is not blamed.
    pub misses: Vec<(MemberId, Boot)>,
}

impl Bulletin {
    pub fn blank(name: &str, boot: Boot, is_leaving: bool) -> Self {
        Self { name: name.into(), boot, version: 0, is_leaving, hears: vec![], misses: vec![] }
    }
}

#[derive(Default)]
pub(super) struct Board {
    posts: BTreeMap<MemberId, Post>,
    by_position: BTreeMap<u64, MemberId>,
    pub last_position: u64,
}

struct Post {
    bulletin: Bulletin,
    position: u64,
    /// Who brought it, and so need not be told.
    source: MemberId,
    /// It was taken off the list. The post stays, so that a late copy cannot bring it back.
    is_dismissed: bool,
    /// The roster's [`super::Entry::started`] at that time.
    started: Option<i64>,
}

impl Board {
    pub fn get(&self, id: MemberId) -> Option<&Bulletin> {
        self.posts.get(&id).filter(|post| !post.is_dismissed).map(|post| &post.bulletin)
    }

    /// Dismissed members included: they go on relaying and hearing for as long as they run.
    pub fn all(&self) -> impl Iterator<Item = (MemberId, &Bulletin)> {
        self.posts.iter().map(|(id, post)| (*id, &post.bulletin))
    }

    pub fn posters(&self) -> Vec<MemberId> {
        self.posts.keys().copied().collect()
    }

    pub fn has_left(&self, id: MemberId) -> bool {
        self.get(id).is_some_and(|bulletin| bulletin.is_leaving)
    }

    /// False unless it is news.
    pub fn post(
        &mut self,
        id: MemberId,
        bulletin: Bulletin,
        source: MemberId,
        is_listed: impl Fn(MemberId) -> bool,
    ) -> bool {
        match self.posts.get(&id).map(|post| &post.bulletin) {
            Some(old) if (old.boot, old.version) >= (bulletin.boot, bulletin.version) => {
                return false;
            }
            None if self.posts.len() >= POSTS_MAX => {
                let Some((&position, &oldest)) =
                    self.by_position.iter().find(|it| !is_listed(*it.1))
                else {
                    return false;
                };
                self.by_position.remove(&position);
                self.posts.remove(&oldest);
            }
            _ => {}
        }
        self.put(id, bulletin, source);
        true
    }

    /// Posts this member's own bulletin, unless it says what the last one did.
    pub fn revise(&mut self, me: MemberId, mut bulletin: Bulletin) -> bool {
        let old = self.get(me);
        bulletin.version = old.map_or(0, |old| old.version);
        let is_news = old != Some(&bulletin);
        if is_news {
            bulletin.version += 1;
            self.put(me, bulletin, me);
        }
        is_news
    }

    pub fn dismiss(&mut self, id: MemberId, started: Option<i64>) {
        self.posts.entry(id).and_modify(|post| (post.is_dismissed, post.started) = (true, started));
    }

    /// A name that is back on the roster gets its old bulletin back only with its old process.
    pub fn reinstate(&mut self, id: MemberId, started: Option<i64>) {
        if let Some(post) = self.posts.get_mut(&id) {
            let is_same = started.is_some() && post.started.is_none_or(|it| Some(it) == started);
            post.is_dismissed &= !is_same || post.bulletin.is_leaving;
        }
    }

    /// What came after `position`. A bulletin that is of no use to `reader` is `None`.
    pub fn after(
        &self,
        position: u64,
        reader: MemberId,
        has_restarted_since: u64,
    ) -> impl Iterator<Item = (u64, Option<&Bulletin>)> {
        self.by_position.range(position + 1..).map(move |(position, id)| {
            let post = &self.posts[id];
            let has_it = post.source == reader && *position > has_restarted_since;
            // A farewell matters to those who have yet to get the roster without its sender.
            let matters = !post.is_dismissed || post.bulletin.is_leaving;
            (*position, (!has_it && *id != reader && matters).then_some(&post.bulletin))
        })
    }

    fn put(&mut self, id: MemberId, bulletin: Bulletin, source: MemberId) {
        self.last_position += 1;
        let position = self.last_position;
        self.by_position.insert(position, id);
        let (mut is_dismissed, mut started) = (false, None);
        if let Some(old) = self.posts.remove(&id) {
            self.by_position.remove(&old.position);
            (is_dismissed, started) =
                (old.is_dismissed && old.bulletin.boot == bulletin.boot, old.started);
        }
        self.posts.insert(id, Post { bulletin, position, source, is_dismissed, started });
    }
}
