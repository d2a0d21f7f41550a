//! The ordering protocols that a world can run.

use quorate_admin::Witness;
use quorate_protocols::broadcast::RingBroadcast;
use quorate_protocols::paxos::Paxos;
use quorate_protocols::pbft::{Message, Mirror, Pbft, Record};
use quorate_protocols::{
    Checkpoint, Effects, Event, Identity, Incarnation, LogGap, Ordering, Part, Protocol, Retention,
    State, Status, Value,
};

pub trait Orderer: Ordering {
    const MAY_LIE: bool = false;

    fn welcome(&mut self, _: Incarnation) {}

    fn testify(&self) -> Witness {
        Witness::default()
    }
}

impl Orderer for Paxos {}
impl Orderer for RingBroadcast {}

/// Either role of a `BftCluster`, so that the machines of one world are of one type.
pub enum Bft {
    Replica(Box<Pbft>),
    Gateway(Box<Mirror>),
}

type Out = Effects<Bft>;

fn recast<A, B>(
    Effects { records, messages, messages_after_sync, events }: Effects<A>,
) -> Effects<B>
where
    A: Protocol,
    B: Protocol<Message = A::Message, Record = A::Record, Event = A::Event>,
{
    Effects { records, messages, messages_after_sync, events }
}

/// Calls a method of whichever role it is, with the effects last if there are any.
macro_rules! either {
    ($this:ident.$method:ident($($argument:expr),*)) => {
        match $this {
            Self::Replica(role) => role.$method($($argument),*),
            Self::Gateway(role) => role.$method($($argument),*),
        }
    };
    ($this:ident.$method:ident($($argument:expr),*; $out:ident)) => {
        match $this {
            Self::Replica(role) => lend($out, |out| role.$method($($argument,)* out)),
            Self::Gateway(role) => lend($out, |out| role.$method($($argument,)* out)),
        }
    };
}

fn lend<P, T>(out: &mut Out, call: impl FnOnce(&mut Effects<P>) -> T) -> T
where
    P: Protocol<Message = Message, Record = Record, Event = Event>,
{
    let mut lent = recast(std::mem::take(out));
    let result = call(&mut lent);
    *out = recast(lent);
    result
}

impl Orderer for Bft {
    const MAY_LIE: bool = true;

    fn welcome(&mut self, gateway: Incarnation) {
        if let Self::Replica(replica) = self {
            replica.admit_gateway(gateway);
        }
    }

    fn testify(&self) -> Witness {
        let mut witness = Witness::default();
        match self {
            Self::Replica(replica) => witness.equivocations.extend(replica.convictions().cloned()),
            Self::Gateway(gateway) => witness.conduct.clone_from(gateway.conduct()),
        }
        witness
    }
}

impl Protocol for Bft {
    type Message = Message;
    type Record = Record;
    type Event = Event;

    fn receive(&mut self, from: Incarnation, message: Message, out: &mut Out) {
        either!(self.receive(from, message; out))
    }

    fn tick(&mut self, out: &mut Out) {
        either!(self.tick(; out))
    }

    fn link_closed(&mut self, peer: Incarnation, out: &mut Out) {
        either!(self.link_closed(peer; out))
    }

    fn flush(&mut self, out: &mut Out) {
        either!(self.flush(; out))
    }
}

impl Ordering for Bft {
    fn start(me: &Identity, checkpoint: Checkpoint, retention: Retention) -> Self {
        match me.pass {
            None => Self::Replica(Pbft::start(me, checkpoint, retention).into()),
            Some(_) => Self::Gateway(Mirror::start(me, checkpoint, retention).into()),
        }
    }

    fn part(&self) -> Part {
        either!(self.part())
    }

    fn replay(&mut self, record: Record, out: &mut Out) -> Result<(), LogGap> {
        either!(self.replay(record; out))
    }

    fn propose(&mut self, value: Value, out: &mut Out) {
        either!(self.propose(value; out))
    }

    fn request_read_barrier(&mut self, id: u128, out: &mut Out) {
        either!(self.request_read_barrier(id; out))
    }

    fn applied(&mut self, state: State, out: &mut Out) {
        either!(self.applied(state; out))
    }

    fn checkpoint(&self) -> Checkpoint {
        either!(self.checkpoint())
    }

    fn restate(&self, out: &mut Out) {
        either!(self.restate(; out))
    }

    fn install(&mut self, checkpoint: Checkpoint, out: &mut Out) {
        either!(self.install(checkpoint; out))
    }

    fn retain(&mut self, retention: Retention) {
        either!(self.retain(retention))
    }

    fn hand_over(&mut self, out: &mut Out) {
        either!(self.hand_over(; out))
    }

    fn nominate(&mut self, successor: Incarnation, out: &mut Out) {
        either!(self.nominate(successor; out))
    }

    fn status(&self) -> Status {
        either!(self.status())
    }
}
