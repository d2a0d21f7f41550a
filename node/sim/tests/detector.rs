//! One detector, with its peer played by hand. Times are in milliseconds.

use std::time::Duration;

use quorate_protocols::detector::{
    Attention, Body, Detector, Event, PERIOD_MAX, Packet, Receipt, Timing,
};

const MY_BOOT: u64 = 5;
const PEER: char = 'p';
const TIMING: Timing =
    Timing { period: ms(1000), ack_timeout: ms(100), retries: 2, tolerance: ms(400) };

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

struct Script {
    detector: Detector<char>,
    /// When each of the detector's own heartbeats left.
    sent: Vec<(u64, Packet)>,
    boot: u64,
    serial: u64,
    period_ms: u32,
}

impl Script {
    fn new() -> Self {
        Self::with(Detector::new(MY_BOOT, TIMING))
    }

    fn with(mut detector: Detector<char>) -> Self {
        detector.attend(PEER, Attention::Full, ms(0));
        detector.learn_boot(PEER, 1, ms(0));
        Self { detector, sent: vec![], boot: 1, serial: 0, period_ms: 1000 }
    }

    /// Fires every timer up to then, on time.
    fn until(&mut self, time: u64) -> &mut Self {
        while let Some(due) = self.detector.next_due().filter(|due| *due <= ms(time)) {
            self.detector.outbox.clear();
            self.detector.poll(due);
            self.sent
                .extend(self.detector.outbox.drain(..).map(|it| (due.as_millis() as u64, it.1)));
        }
        self
    }

    fn next_alive(&mut self, is_punctual: bool) -> Packet {
        self.serial = self.serial.wrapping_add(1);
        let body = Body::Alive { period_ms: self.period_ms, is_punctual };
        Packet { boot: self.boot, addressee: MY_BOOT, serial: self.serial, body }
    }

    fn receive(&mut self, time: u64, packet: Packet) -> Receipt {
        self.until(time).detector.receive(PEER, packet, ms(time))
    }

    /// Gives the deadline that follows.
    fn alive(&mut self, time: u64) -> u64 {
        let packet = self.next_alive(true);
        assert_eq!(self.receive(time, packet), Receipt::Alive);
        self.deadline()
    }

    fn ack(&mut self, time: u64, serial: u64) -> Receipt {
        self.receive(time, Packet { boot: self.boot, addressee: MY_BOOT, serial, body: Body::Ack })
    }

    fn deadline(&self) -> u64 {
        self.detector.deadline(PEER).unwrap().as_millis() as u64
    }

    fn events(&mut self) -> Vec<Event> {
        self.detector.events.drain(..).map(|(_, event)| event).collect()
    }

    fn take_sent(&mut self) -> Vec<(u64, u64)> {
        self.sent.drain(..).map(|(time, packet)| (time, packet.serial)).collect()
    }
}

#[test]
fn the_deadline_is_the_last_alive_plus_period_tolerance_and_the_trimmed_mean() {
    let (mut script, mut time) = (Script::new(), 0);
    assert_eq!(script.alive(0), 1400);
    // A gap, and D once its delay is among the last five. The missing ones count as zero.
    let steps = [
        (1030, 0),   // 0 0 0 0 30
        (1090, 10),  // 0 0 0 30 90
        (940, 10),   // 0 0 30 90 0: early is not negative
        (1300, 40),  // 0 30 90 0 300
        (1060, 60),  // 30 90 0 300 60
        (1150, 100), // 90 0 300 60 150
        (1000, 70),  // 0 300 60 150 0
    ];
    for (gap, delay) in steps {
        time += gap;
        assert_eq!(script.alive(time), time + 1000 + 400 + delay, "at {time}");
    }
    assert_eq!(script.until(time + 1469).events(), [Event::Heard]);
    assert_eq!(script.until(time + 1470).events(), [Event::Suspected]);
}

#[test]
fn the_period_is_the_senders_and_has_a_limit() {
    let mut script = Script::new();
    script.period_ms = 250;
    assert_eq!(script.alive(0), 650);
    script.period_ms = u32::MAX;
    assert_eq!(ms(script.alive(250)), ms(650) + PERIOD_MAX);
}

#[test]
fn retries_and_outages_give_no_delay_and_the_delay_is_capped() {
    let (mut script, mut time) = (Script::new(), 0);
    for gap in [0, 1090, 1090, 1090, 1090, 1090] {
        time += gap;
        script.alive(time);
    }
    for _ in 0..5 {
        let retry = script.next_alive(false);
        time += 100;
        script.receive(time, retry);
    }
    assert_eq!(script.deadline(), time + 1490);
    for _ in 0..5 {
        time += 30_000;
        script.alive(time);
    }
    assert_eq!(script.detector.reading(PEER).unwrap().delay, ms(90));
    for _ in 0..5 {
        time += 2000;
        script.alive(time);
    }
    assert_eq!(script.detector.reading(PEER).unwrap().delay, TIMING.tolerance);
}

#[test]
fn a_mistake_is_taken_back_and_lengthens_the_timeout_for_a_while() {
    let mut script = Script::new();
    script.alive(0);
    assert_eq!(script.alive(2000), 2000 + 1400 + 200);
    assert_eq!(script.events(), [Event::Heard, Event::Suspected, Event::Restored]);
    let deadline = (3..=63).map(|second| script.alive(second * 1000)).last();
    assert_eq!(deadline, Some(63_000 + 1400));
}

#[test]
fn each_retry_has_a_new_serial_and_the_period_counts_from_the_one_that_was_answered() {
    let mut script = Script::new();
    assert_eq!(script.until(1000).take_sent(), [(0, 0), (100, 1), (200, 2), (1000, 3)]);
    assert_eq!(script.ack(1110, 4), Receipt::Acknowledged);
    assert_eq!(script.ack(1120, 3), Receipt::Inconclusive);
    assert_eq!(script.ack(1130, 4), Receipt::Replayed);
    assert_eq!(script.until(2100).take_sent(), [(1100, 4), (2100, 5)]);
    assert_eq!(script.ack(2110, 9), Receipt::Inconclusive, "that one was never sent");
}

#[test]
fn serials_wrap_in_both_directions() {
    let mut script = Script::with(Detector::new(MY_BOOT, TIMING).starting_at_serial(u64::MAX));
    script.serial = u64::MAX - 3;
    let before_the_wrap = script.next_alive(true);
    script.receive(0, before_the_wrap);
    assert_eq!(script.ack(110, u64::MAX), Receipt::Acknowledged);
    assert_eq!(script.take_sent(), [(0, u64::MAX), (100, 0)]);
    for step in 1..=5 {
        script.alive(step * 1030);
    }
    assert_eq!(script.serial, 2);
    let reading = script.detector.reading(PEER).unwrap();
    assert_eq!((reading.delay, reading.loss), (ms(30), 0.0));
    assert_eq!(script.receive(5200, before_the_wrap), Receipt::Replayed);
}

#[test]
fn a_restart_between_two_heartbeats_is_seen_and_its_past_is_refused() {
    let mut script = Script::new();
    script.serial = 500;
    script.alive(0);
    let unseen = script.next_alive(true);
    (script.boot, script.serial) = (2, 0);
    script.alive(300);
    assert_eq!(script.events(), [Event::Heard, Event::Restarted, Event::Heard]);
    assert_eq!((script.receive(900, unseen), script.deadline()), (Receipt::Stale, 1700));
}

#[test]
fn a_heartbeat_for_an_earlier_boot_of_the_receiver_proves_nothing() {
    let mut script = Script::new();
    let recorded = Packet { addressee: MY_BOOT - 1, ..script.next_alive(true) };
    assert_eq!(script.receive(10, recorded), Receipt::Stale);
    assert_eq!(script.until(60_000).events(), [Event::Suspected]);
}

#[test]
fn loss_is_the_share_of_missing_serials() {
    let mut script = Script::new();
    for step in 0..4 {
        script.alive(step * 1000);
        script.serial += u64::from(step == 1);
    }
    assert_eq!(script.detector.reading(PEER).unwrap().loss, 0.2);
}

#[test]
fn a_monitor_that_was_paused_gives_its_peers_the_time_that_they_had_left() {
    let mut script = Script::new();
    script.alive(0);
    script.until(200).detector.poll(ms(60_000));
    assert_eq!(script.until(61_199).events(), [Event::Heard]);
    assert_eq!(script.until(61_200).events(), [Event::Suspected]);
}

#[test]
fn a_removed_peer_is_a_stranger_and_has_no_deadline() {
    let mut script = Script::new();
    script.detector.remove(PEER);
    let alive = script.next_alive(true);
    assert_eq!((script.receive(0, alive), script.detector.next_due()), (Receipt::Stranger, None));
}
