//! etcd's Watch call. Events and progress go through one queue, so progress never overtakes them.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use futures::{Stream, StreamExt, stream};
use quorate_services::kv::pb::watch_request::RequestUnion;
use quorate_services::kv::pb::{WatchCreateRequest, WatchRequest, WatchResponse};
use quorate_services::kv::{Feed, Interruption, MAX_REQUEST_BYTES, Page, Span};
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at};
use tonic::Status;

use super::notice::Notice;
use super::{Refusal, Watches};
use crate::session::{Failure, Session};
use crate::wire::Inbound;
use crate::{KvBackend, Unavailable};

const PROGRESS_PERIOD: Duration = Duration::from_secs(5);
/// In a refusal, and in progress that is for the whole stream.
const NO_WATCH: i64 = -1;

struct WatchStream<B> {
    session: Session<B>,
    /// `None` once the client has closed its half, after which the watches go on.
    requests: Option<Inbound<WatchRequest>>,
    watches: Watches,
    queue: VecDeque<Notice>,
    next_id: i64,
    rights_version: Option<(bool, u64)>,
    owes_progress: bool,
    periods: Interval,
    /// The watches that want progress, and have had no event in this period.
    idle: BTreeSet<i64>,
    owed_periodic: BTreeSet<i64>,
}

pub(crate) async fn watch<B: KvBackend>(
    mut session: Session<B>,
    requests: Inbound<WatchRequest>,
) -> Result<impl Stream<Item = Result<Notice, Status>>, Status> {
    // A caller who is refused hears so for each watch, as from etcd.
    if let Err(Failure::Unavailable(reason)) = session.identify().await {
        return Err(reason.into());
    }
    let mut periods = interval_at(Instant::now() + PROGRESS_PERIOD, PROGRESS_PERIOD);
    periods.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let state = WatchStream {
        watches: Watches::new(session.shared().hub.clone()),
        session,
        requests: Some(requests),
        queue: VecDeque::new(),
        next_id: 0,
        rights_version: None,
        owes_progress: false,
        periods,
        idle: BTreeSet::new(),
        owed_periodic: BTreeSet::new(),
    };
    Ok(stream::unfold(Box::new(state), |mut state| async { Some((state.next().await, state)) }))
}

impl<B: KvBackend> WatchStream<B> {
    async fn next(&mut self) -> Result<Notice, Status> {
        loop {
            if let Some(response) = self.queue.pop_front() {
                return Ok(response);
            }
            let requests = self.requests.as_mut();
            let is_open = requests.is_some();
            tokio::select! {
                request = async { requests?.next().await }, if is_open => match request {
                    Some(request) => self.obey(request?)?,
                    None => self.requests = None,
                },
                () = self.watches.changed() => {}
                _ = self.periods.tick() => self.end_period(),
            }
            self.deliver()?;
        }
    }

    fn obey(&mut self, request: WatchRequest) -> Result<(), Status> {
        match request.request_union {
            Some(RequestUnion::CreateRequest(request)) => self.create(request)?,
            Some(RequestUnion::CancelRequest(request)) => {
                let revision = self.session.feed()?.revision();
                if self.watches.remove(request.watch_id) {
                    self.push(request.watch_id, revision).canceled = true;
                }
            }
            Some(RequestUnion::ProgressRequest(_)) => {
                self.owes_progress |= self.watches.iter().next().is_some();
            }
            None => {}
        }
        Ok(())
    }

    fn create(&mut self, mut request: WatchCreateRequest) -> Result<(), Status> {
        if request.key.is_empty() {
            request.key = "\0".into();
        }
        let feed = self.session.feed()?;
        let reason = if let Some(reason) = self.denial(&feed, &request) {
            reason
        } else if Span::new(&request.key, &request.range_end).is_empty() {
            "mvcc: watcher range is empty".into()
        } else if request.watch_id != 0 && self.watches.get(request.watch_id).is_some() {
            "mvcc: duplicate watch ID provided on the WatchStream".into()
        } else {
            let id = if request.watch_id == 0 { self.free_id() } else { request.watch_id };
            if request.progress_notify {
                self.idle.insert(id);
            }
            match self.watches.add(id, request) {
                Ok(revision) => {
                    self.push(id, revision).created = true;
                    return Ok(());
                }
                Err(Refusal::Interrupted(interruption)) => {
                    self.push(id, feed.revision()).created = true;
                    return self.interrupt(id, interruption);
                }
                Err(Refusal::Unavailable(reason)) => as_reason(&reason.into()),
            }
        };
        let refusal = self.push(NO_WATCH, feed.revision());
        (refusal.created, refusal.canceled, refusal.cancel_reason) = (true, true, reason);
        Ok(())
    }

    fn free_id(&mut self) -> i64 {
        let id = (self.next_id..).find(|id| self.watches.get(*id).is_none()).unwrap_or_default();
        self.next_id = id + 1;
        id
    }

    fn denial(&self, feed: &Feed, watch: &WatchCreateRequest) -> Option<String> {
        let error =
            feed.check_readable(&self.session.caller, &watch.key, &watch.range_end).err()?;
        Some(as_reason(&Failure::Refused(error).into()))
    }

    fn deliver(&mut self) -> Result<(), Status> {
        let reading = self.watches.read()?;
        let (feed, version) = (&reading.feed, Some(reading.feed.rights_version()));
        if std::mem::replace(&mut self.rights_version, version) != version {
            self.cancel_forbidden(feed);
        }
        for (id, page) in reading.pages {
            match page {
                Ok(page) => self.push_events(id, page),
                Err(interruption) => self.interrupt(id, interruption)?,
            }
        }
        if self.watches.are_caught_up() {
            self.report_progress(feed.revision());
        }
        Ok(())
    }

    fn cancel_forbidden(&mut self, feed: &Feed) {
        let denials = self.watches.iter().filter_map(|(id, it)| Some((id, self.denial(feed, it)?)));
        for (id, reason) in denials.collect::<Vec<_>>() {
            self.watches.remove(id);
            let response = self.push(id, 0);
            (response.canceled, response.cancel_reason) = (true, reason);
        }
    }

    fn push_events(&mut self, id: i64, page: Page) {
        let Some(watch) = self.watches.get(id) else { return };
        let may_split = watch.fragment && page.bytes > MAX_REQUEST_BYTES;
        self.idle.remove(&id);
        self.push(id, page.revision).events = page.events;
        if let Some(notice) = self.queue.back_mut() {
            (notice.rest, notice.may_split) = (page.rest.map(Box::new), may_split);
        }
    }

    fn interrupt(&mut self, id: i64, interruption: Interruption) -> Result<(), Status> {
        // A member with damage is about to be taken out of service by its scrub.
        let Interruption::Compacted(revision) = interruption else {
            return Err(Unavailable::Stopped.into());
        };
        let response = self.push(id, 0);
        (response.canceled, response.compact_revision) = (true, revision);
        Ok(())
    }

    fn end_period(&mut self) {
        let wanting = self.watches.iter().filter(|(_, watch)| watch.progress_notify);
        self.owed_periodic = std::mem::replace(&mut self.idle, wanting.map(|(id, _)| id).collect());
    }

    /// A client resumes just after the revision in a progress message. So one that came from a
    /// member further ahead hears nothing until this member has got as far.
    fn report_progress(&mut self, revision: i64) {
        let is_reached = |watch: &WatchCreateRequest| watch.start_revision <= revision + 1;
        if self.owes_progress && self.watches.iter().all(|(_, watch)| is_reached(watch)) {
            self.owes_progress = false;
            self.push(NO_WATCH, revision);
        }
        for id in std::mem::take(&mut self.owed_periodic) {
            if self.watches.get(id).is_some_and(|it| it.progress_notify && is_reached(it)) {
                self.push(id, revision);
            }
        }
    }

    fn push(&mut self, watch_id: i64, revision: i64) -> &mut WatchResponse {
        let header = self.session.header(revision);
        let response = WatchResponse { header, watch_id, ..Default::default() };
        &mut self.queue.push_back_mut(Notice { response, rest: None, may_split: false }).response
    }
}

/// As Go prints a status, which is what its client compares a reason with.
fn as_reason(status: &Status) -> String {
    format!("rpc error: code = {:?} desc = {}", status.code(), status.message())
}
