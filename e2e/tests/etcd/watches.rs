//! One watch stream to etcd and one to a store, with the same random watches on each.

use std::collections::BTreeMap;
use std::time::Duration;

use quorate_services::kv::pb;
use quorate_services::kv::pb::watch_request::RequestUnion;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::timeout;

use crate::grpc_client::{Client, Replies};
use crate::random::Requests;

const WATCHES_MAX: usize = 8;
/// etcd drops a progress request while any watch is behind.
const PROGRESS_RETRY: Duration = Duration::from_millis(20);
const WHOLE_STREAM: i64 = -1;

pub struct Watches {
    sides: [Side; 2],
    open: Vec<i64>,
    /// The latest revision from which a watch was started.
    latest_start: i64,
    pub compacted: i64,
    pub events_compared: usize,
}

struct Side {
    client: Client,
    requests: UnboundedSender<pb::WatchRequest>,
    replies: Replies<pb::WatchResponse>,
    /// How they were batched is not compared.
    events: BTreeMap<i64, Vec<pb::Event>>,
}

fn request(request: RequestUnion) -> pb::WatchRequest {
    pb::WatchRequest { request_union: Some(request) }
}

impl Side {
    /// With a watch that stays, since etcd reports no progress on a stream without one.
    async fn open(client: Client) -> Self {
        let first = pb::WatchCreateRequest { key: "nothing".into(), ..Default::default() };
        let (requests, replies) = client
            .duplex("Watch/Watch", request(RequestUnion::CreateRequest(first)))
            .await
            .unwrap();
        let mut side = Self { client, requests, replies, events: BTreeMap::new() };
        side.next_notice().await;
        side
    }

    async fn next_without_events(&mut self) -> pb::WatchResponse {
        loop {
            let mut response = self.replies.next().await.unwrap();
            if response.events.is_empty() {
                let revision = response.header.unwrap().revision;
                response.header = Some(pb::ResponseHeader { revision, ..Default::default() });
                return response;
            }
            self.events.entry(response.watch_id).or_default().extend(response.events);
        }
    }

    async fn next_notice(&mut self) -> pb::WatchResponse {
        loop {
            let response = self.next_without_events().await;
            if response.created || response.canceled {
                return response;
            }
        }
    }

    /// Reads everything up to the present, which is first brought to at least `revision`.
    async fn catch_up(&mut self, revision: i64) {
        let write = pb::PutRequest { key: "a0".into(), ..Default::default() };
        let mut now = 0;
        while now < revision.max(1) {
            let reply: pb::PutResponse = self.client.call("Put", write.clone()).await.unwrap();
            now = reply.header.unwrap().revision;
        }
        loop {
            self.requests.send(request(RequestUnion::ProgressRequest(pb::Empty {}))).unwrap();
            while let Ok(response) = timeout(PROGRESS_RETRY, self.next_without_events()).await {
                assert_eq!(response.watch_id, WHOLE_STREAM, "{response:?}");
                if response.header.unwrap().revision == now {
                    return;
                }
            }
        }
    }
}

impl Watches {
    pub async fn open([etcd, ours]: [Client; 2]) -> Self {
        let sides = [Side::open(etcd).await, Side::open(ours).await];
        Self { sides, open: vec![], latest_start: 0, compacted: -1, events_compared: 0 }
    }

    /// Starts or cancels one.
    pub async fn change(&mut self, random: &mut Requests) {
        if self.open.len() == WATCHES_MAX {
            self.compare().await;
            let watch_id = self.open.swap_remove(random.rng.usize(..WATCHES_MAX));
            self.send(RequestUnion::CancelRequest(pb::WatchCancelRequest { watch_id }));
            assert!(self.same_notice().await.canceled);
            return;
        }
        let start =
            if random.one_in(2) { 0 } else { (random.revision - random.rng.i64(-3..60)).max(1) };
        // At the very revision of a compaction, etcd leaves out deletions and previous values.
        let start_revision = start + i64::from(start == self.compacted);
        self.latest_start = self.latest_start.max(start_revision);
        self.send(RequestUnion::CreateRequest(pb::WatchCreateRequest {
            key: random.key(),
            range_end: random.range_end(3),
            start_revision,
            filters: (0..2).filter(|_| random.one_in(5)).collect(),
            prev_kv: random.one_in(2),
            watch_id: if random.one_in(3) { random.rng.i64(1000..1004) } else { 0 },
            ..Default::default()
        }));
        let created = self.same_notice().await;
        if !created.canceled && (1..self.compacted).contains(&start_revision) {
            assert_eq!(self.same_notice().await.compact_revision, self.compacted);
            // etcd reports no progress until such a watch is cancelled by hand.
            let cancel =
                RequestUnion::CancelRequest(pb::WatchCancelRequest { watch_id: created.watch_id });
            self.sides[0].requests.send(request(cancel)).unwrap();
            self.sides[0].next_notice().await;
        } else if !created.canceled {
            self.open.push(created.watch_id);
        }
    }

    pub async fn compare(&mut self) {
        for side in &mut self.sides {
            side.catch_up(self.latest_start).await;
        }
        let [etcd, ours] = self.sides.each_mut().map(|side| std::mem::take(&mut side.events));
        assert_eq!(ours, etcd);
        self.events_compared += ours.values().map(Vec::len).sum::<usize>();
    }

    fn send(&self, message: RequestUnion) {
        self.sides.iter().for_each(|side| side.requests.send(request(message.clone())).unwrap());
    }

    async fn same_notice(&mut self) -> pb::WatchResponse {
        let (etcd, ours) = (self.sides[0].next_notice().await, self.sides[1].next_notice().await);
        assert_eq!(ours, etcd);
        ours
    }
}
