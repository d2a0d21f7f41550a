//! The watches of one subscriber. Each is at most a position, however far behind it is.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use bytes::Bytes;
use quorate_services::kv::pb::WatchCreateRequest;
use quorate_services::kv::{Feed, Interruption, Page};
use tokio::sync::Notify;

use super::Hub;
use crate::Unavailable;

/// One reading ends after about this much, so that other calls get their turn.
const READING_BYTES_MAX: usize = 512 << 10;
const BYTES_PER_CHANGE_PASSED: usize = 16;

pub(crate) struct Watches {
    hub: Arc<Hub>,
    subscriber: u64,
    wake: Arc<Notify>,
    watches: BTreeMap<i64, Watch>,
    /// Those with a position, in the order of their turns.
    behind: VecDeque<i64>,
}

struct Watch {
    request: WatchCreateRequest,
    /// `None` when it has had everything up to the last reading.
    position: Option<u64>,
}

pub(crate) enum Refusal {
    Interrupted(Interruption),
    Unavailable(Unavailable),
}

pub(crate) struct Reading {
    pub feed: Arc<Feed>,
    /// A watch that is interrupted has been removed.
    pub pages: Vec<(i64, Result<Page, Interruption>)>,
}

impl Watches {
    pub fn new(hub: Arc<Hub>) -> Self {
        let wake = Arc::new(Notify::new());
        let subscriber = hub.board().subscribe(wake.clone());
        Self { hub, subscriber, wake, watches: BTreeMap::new(), behind: VecDeque::new() }
    }

    pub fn get(&self, id: i64) -> Option<&WatchCreateRequest> {
        self.watches.get(&id).map(|watch| &watch.request)
    }

    pub fn iter(&self) -> impl Iterator<Item = (i64, &WatchCreateRequest)> {
        self.watches.iter().map(|(id, watch)| (*id, &watch.request))
    }

    /// Gives the revision at that moment. The id must be free.
    pub fn add(&mut self, id: i64, mut request: WatchCreateRequest) -> Result<i64, Refusal> {
        // They would keep the connection's read buffer alive.
        request.key = Bytes::copy_from_slice(&request.key);
        request.range_end = Bytes::copy_from_slice(&request.range_end);
        request.filters.retain(|filter| matches!(filter, 0 | 1));
        request.filters.sort_unstable();
        request.filters.dedup();
        request.filters.shrink_to_fit();

        let mut board = self.hub.board();
        let feed = board.feed().map_err(Refusal::Unavailable)?;
        let position = feed.position_of(request.start_revision).map_err(Refusal::Interrupted)?;
        board.add((self.subscriber, id), &request).map_err(Refusal::Unavailable)?;
        let position = Some(position).filter(|at| *at < feed.end());
        self.behind.extend(position.map(|_| id));
        self.watches.insert(id, Watch { request, position });
        Ok(feed.revision())
    }

    pub fn remove(&mut self, id: i64) -> bool {
        let Some(watch) = self.watches.remove(&id) else { return false };
        self.hub.board().remove((self.subscriber, id), &watch.request);
        if watch.position.is_some() {
            self.behind.retain(|other| *other != id);
        }
        true
    }

    /// Whether the last reading left every watch at the end of its feed.
    pub fn are_caught_up(&self) -> bool {
        self.behind.is_empty()
    }

    /// Resolves when a reading may find something.
    pub async fn changed(&self) {
        if self.are_caught_up() {
            self.wake.notified().await
        } else {
            tokio::task::yield_now().await
        }
    }

    pub fn read(&mut self) -> Result<Reading, Unavailable> {
        let (feed, news) = {
            let mut board = self.hub.board();
            (board.feed()?, board.take_news(self.subscriber))
        };
        for (id, position) in news {
            if let Some(watch) = self.watches.get_mut(&id).filter(|it| it.position.is_none()) {
                watch.position = Some(position);
                self.behind.push_back(id);
            }
        }
        let (mut pages, mut effort) = (Vec::new(), 0);
        while effort < READING_BYTES_MAX
            && let Some(id) = self.behind.pop_front()
        {
            let watch = self.watches.get_mut(&id).expect("only a watch can be behind");
            let position = watch.position.take().expect("a watch that is behind has a position");
            let outcome = feed.read(&watch.request, position);
            match &outcome {
                Ok(page) => {
                    effort +=
                        page.bytes + (page.next - position) as usize * BYTES_PER_CHANGE_PASSED;
                    watch.position = Some(page.next).filter(|next| *next < feed.end());
                    self.behind.extend(watch.position.map(|_| id));
                }
                Err(_) => drop(self.remove(id)),
            }
            if !outcome.as_ref().is_ok_and(|page| page.events.is_empty()) {
                pages.push((id, outcome));
            }
        }
        Ok(Reading { feed, pages })
    }
}

impl Drop for Watches {
    fn drop(&mut self) {
        let mut board = self.hub.board();
        for (id, watch) in &self.watches {
            board.remove((self.subscriber, *id), &watch.request);
        }
        board.unsubscribe(self.subscriber);
    }
}
