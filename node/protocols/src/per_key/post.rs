//! Notes gather until a flush, so that the rounds of all keys share their messages.

use std::collections::BTreeMap;

use super::message::Note;
use crate::{Incarnation, Membership};

const MESSAGE_BYTES_MAX: usize = 1 << 20;
const WAIT_TICKS_MAX: u64 = 8;

#[derive(Default)]
pub(super) struct Post {
    /// By addressee, and by whether they wait for the log.
    pub bags: BTreeMap<(Incarnation, bool), Vec<Note>>,
}

impl Post {
    pub fn send(&mut self, to: Incarnation, note: Note) {
        self.bags.entry((to, false)).or_default().push(note);
    }

    pub fn send_after_sync(&mut self, to: Incarnation, note: Note) {
        self.bags.entry((to, true)).or_default().push(note);
    }

    pub fn ask(
        &mut self,
        voters: &Membership,
        has_answered: impl Fn(Incarnation) -> bool,
        note: Note,
    ) {
        for voter in voters.voters().filter(|voter| !has_answered(*voter)) {
            self.send(voter, note.clone());
        }
    }
}

/// At least one message, even for no notes.
pub(super) fn into_messages(mut notes: Vec<Note>, mut send: impl FnMut(Vec<Note>)) {
    loop {
        let mut bytes = 0;
        let is_over = |note: &Note| {
            let was_full = bytes >= MESSAGE_BYTES_MAX;
            bytes += note.size();
            was_full
        };
        let Some(at) = notes.iter().position(is_over) else { return send(notes) };
        let rest = notes.split_off(at);
        send(std::mem::replace(&mut notes, rest));
    }
}

/// When to ask again those who have not answered.
#[derive(Clone, Copy, Default)]
pub(super) struct Reminder {
    at: u64,
    wait: u64,
}

impl Reminder {
    pub fn after(now: u64, wait: u64) -> Self {
        Self { at: now + wait, wait }
    }

    pub fn is_due(&mut self, now: u64) -> bool {
        let is_due = now >= self.at;
        if is_due {
            *self = Self::after(now, self.wait + u64::from(self.wait < WAIT_TICKS_MAX));
        }
        is_due
    }
}
