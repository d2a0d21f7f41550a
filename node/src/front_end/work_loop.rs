//! The one task that owns the front end.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use quorate_admin::FrontEndReport;
use quorate_api::Unavailable;
use quorate_protocols::TICK;
use quorate_replica::sequencing::FrontEnd;
use quorate_replica::{Contact, Partner};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{MissedTickBehavior, interval};

use super::Desk;
use crate::peers;
use crate::role::unavailable;

const INPUTS_PER_TURN_MAX: usize = 2048;

pub enum Input {
    Submit(Bytes, oneshot::Sender<Result<Bytes, Unavailable>>),
    Partner(Arc<Partner>, Contact),
    Report(oneshot::Sender<FrontEndReport>),
}

pub async fn run(desk: Arc<Desk>, mut queue: mpsc::Receiver<Input>) {
    let (mut front_end, mut inputs) = (FrontEnd::new(desk.incarnation), Vec::new());
    let mut ticks = interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            biased;
            _ = ticks.tick() => {
                front_end.tick();
                desk.has_been_in_touch.fetch_or(front_end.is_in_touch(), Ordering::Relaxed);
            }
            _ = queue.recv_many(&mut inputs, INPUTS_PER_TURN_MAX) => {}
        }
        while desk.faults.is_frozen() {
            ticks.tick().await;
        }
        for input in inputs.drain(..) {
            match input {
                Input::Submit(command, waiter) => front_end.submit(command, waiter),
                Input::Partner(partner, contact) => front_end.contact(&partner, contact),
                Input::Report(answer) => drop(answer.send(front_end.report())),
            }
        }
        front_end.flush();
        for (to, message) in front_end.messages.drain(..) {
            peers::send(&*desk, to, message);
        }
        for (waiter, reply) in front_end.replies.drain(..) {
            let _ = waiter.send(reply.map_err(unavailable));
        }
    }
}
