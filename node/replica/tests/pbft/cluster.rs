//! Four replicas and a gateway, whose disks sync at once.

use std::collections::VecDeque;

use bytes::Bytes;
use quorate_protocols::pbft::{Message, Mirror, Pbft};
use quorate_protocols::{Identity, Incarnation, Member, Membership, Ordering, Pass, Signer, Trust};
use quorate_replica::storage::LogTask;
use quorate_replica::{Envelope, Image, Limits, Refusal, Replica};
use quorate_services::kv::{Command, Query, Reply, Response, Store, pb};

pub const GATEWAY: usize = 9;

/// From, to and what. It may change the message, and gives false to drop it.
type Filter = Box<dyn FnMut(usize, usize, &mut Message) -> bool>;

pub struct Cluster {
    pub replicas: Vec<Replica<Pbft, Store, ()>>,
    pub gateway: Replica<Mirror, Store, ()>,
    filter: Filter,
    pub replies: Vec<Result<Reply, Refusal>>,
    /// While it is set, no replica's disk finishes a sync.
    pub are_disks_stalled: bool,
    appended: Vec<u64>,
    in_flight: VecDeque<(usize, usize, Vec<u8>)>,
}

pub fn id(number: usize) -> Incarnation {
    Incarnation(number as u64)
}

pub fn operator() -> Signer {
    Signer::derived_from(b"operator")
}

pub fn identity(number: usize) -> Identity {
    let identity = Identity::new(id(number), &number.to_le_bytes());
    let pass = Pass::issue(&operator(), "gateway", identity.signer.public_key());
    Identity { pass: (number == GATEWAY).then_some(pass), ..identity }
}

pub fn founders() -> Membership {
    let member = |n| Member {
        name: format!("m{n}"),
        incarnation: id(n),
        voter: true,
        key: identity(n).signer.public_key(),
        ..Member::default()
    };
    Membership::founding((0..4).map(member).collect())
        .trusting(Trust::Byzantine)
        .sealed_by(&operator())
}

pub fn sealed(message: &Message) -> Vec<u8> {
    postcard::to_stdvec(&Envelope::Message(message)).unwrap()
}

pub fn put(value: impl Into<Bytes>) -> Bytes {
    Command::Put(pb::PutRequest { key: "k".into(), value: value.into(), ..Default::default() })
        .encode()
}

pub fn start<P: Ordering>(number: usize, image: Image<Store>) -> Replica<P, Store, ()> {
    Replica::start(&identity(number), 1, image, Limits::default())
}

impl Cluster {
    pub fn new() -> Self {
        let mut cluster = Self {
            replicas: vec![],
            gateway: start(GATEWAY, Image::genesis(founders())),
            filter: Box::new(|_, _, _| true),
            replies: vec![],
            are_disks_stalled: false,
            appended: vec![],
            in_flight: VecDeque::new(),
        };
        (0..4).for_each(|_| cluster.add_replica(Image::genesis(founders())));
        // Past the grace that a primary has at the start.
        cluster.run(44);
        cluster
    }

    pub fn add_replica(&mut self, image: Image<Store>) {
        let mut replica: Replica<Pbft, _, _> = start(self.replicas.len(), image);
        replica.run(|pbft, _| pbft.admit_gateway(id(GATEWAY)));
        self.replicas.push(replica);
        self.appended.push(0);
    }

    pub fn filter(&mut self, filter: impl FnMut(usize, usize, &mut Message) -> bool + 'static) {
        self.filter = Box::new(filter);
    }

    pub fn also_drop(&mut self, is_dropped: fn(usize, usize, &Message) -> bool) {
        let mut earlier = std::mem::replace(&mut self.filter, Box::new(|_, _, _| true));
        self.filter(move |from, to, it| earlier(from, to, it) && !is_dropped(from, to, it));
    }

    /// Past the filter.
    pub fn deliver(&mut self, from: usize, to: usize, bytes: &[u8]) {
        match self.replicas.get_mut(to) {
            Some(replica) => replica.receive(id(from), bytes),
            None => self.gateway.receive(id(from), bytes),
        }
    }

    /// Until nothing more happens without the passing of time.
    pub fn settle(&mut self) {
        loop {
            let mut has_synced = false;
            for (from, replica) in self.replicas.iter_mut().enumerate() {
                replica.flush().unwrap();
                let outbox = std::mem::take(&mut replica.outbox);
                self.in_flight
                    .extend(outbox.messages.into_iter().map(|(to, it)| (from, to.0 as usize, it)));
                for task in outbox.log {
                    if let LogTask::Append(append) = task {
                        self.appended[from] = append.number;
                    }
                }
                if !self.are_disks_stalled && self.appended[from] > 0 {
                    replica.synced(std::mem::take(&mut self.appended[from]));
                    has_synced = true;
                }
            }
            self.gateway.flush().unwrap();
            let outbox = std::mem::take(&mut self.gateway.outbox);
            self.in_flight
                .extend(outbox.messages.into_iter().map(|(to, it)| (GATEWAY, to.0 as usize, it)));
            self.replies.extend(outbox.replies.into_iter().map(|((), reply)| reply));
            if self.in_flight.is_empty() && !has_synced {
                return;
            }
            while let Some((from, to, bytes)) = self.in_flight.pop_front() {
                if let Ok(Envelope::Message(mut message)) = postcard::from_bytes(&bytes)
                    && (to < self.replicas.len() || to == GATEWAY)
                    && (self.filter)(from, to, &mut message)
                {
                    self.deliver(from, to, &sealed(&message));
                }
            }
        }
    }

    pub fn run(&mut self, ticks: u32) {
        self.settle();
        for _ in 0..ticks {
            self.replicas.iter_mut().for_each(Replica::tick);
            self.gateway.tick();
            self.settle();
        }
    }

    /// Gives the ticks that the answer took, if it came within five seconds.
    fn await_reply(&mut self) -> Option<(u32, Response)> {
        self.settle();
        (0..200).find_map(|ticks| {
            let reply = self.replies.pop();
            self.run(u32::from(reply.is_none()));
            Some((ticks, reply?.unwrap().unwrap()))
        })
    }

    pub fn write(&mut self, value: impl Into<Bytes>) -> Option<u32> {
        self.gateway.submit(put(value), ());
        Some(self.await_reply()?.0)
    }

    pub fn read(&mut self) -> Option<Bytes> {
        let range = Query::Range(pb::RangeRequest { key: "k".into(), ..Default::default() });
        self.gateway.read(range.into(), ());
        let Response::Range(mut found) = self.await_reply()?.1 else { unreachable!() };
        Some(found.kvs.pop()?.value)
    }

    pub fn applied(&self) -> Vec<u64> {
        self.replicas.iter().map(Replica::applied).collect()
    }

    pub fn primary(&self) -> Option<Incarnation> {
        self.gateway.status().leader
    }
}
