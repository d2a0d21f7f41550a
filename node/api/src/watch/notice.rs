//! One watch response on its way out. That of a very large revision is never whole in memory.

use prost::Message;
use prost::encoding::message as field;
use quorate_services::kv::pb::{Event, WatchResponse};
use quorate_services::kv::{MAX_REQUEST_BYTES, Rest};
use tonic::Status;

use crate::Unavailable;
use crate::wire::{Bulk, Pieces, Streamed, Wire, json_result_in_pieces};

const EVENTS_FIELD: u32 = 11;

pub(crate) struct Notice {
    pub response: WatchResponse,
    pub rest: Option<Box<Rest>>,
    pub may_split: bool,
}

impl Streamed for Notice {
    fn into_pieces(self, wire: Wire) -> Result<Pieces, Status> {
        let Self { mut response, rest, may_split } = self;
        if rest.is_none() && !may_split {
            return response.into_pieces(wire);
        }
        let first = std::mem::take(&mut response.events).into_iter().map(Ok);
        let events = first.chain(rest.into_iter().flatten());
        // This pass also finds any damage, before a part has been sent.
        let sizes =
            events.clone().map(|event| event.map(|it| field::encoded_len(EVENTS_FIELD, &it)));
        let bytes = sizes.sum::<Result<usize, _>>().map_err(|_| Unavailable::Stopped)?;
        let events = events.flatten();
        match wire {
            _ if may_split => {
                let encode =
                    move |it: WatchResponse| it.into_pieces(wire).expect("a fragment is small");
                Ok(Box::new(fragments(response, events).flat_map(encode)))
            }
            Wire::Grpc => Bulk::of(EVENTS_FIELD, bytes, events).after(&response),
            Wire::Json => Ok(json_result_in_pieces(&response, "events", events)),
        }
    }
}

fn fragments(
    head: WatchResponse,
    events: impl Iterator<Item = Event>,
) -> impl Iterator<Item = WatchResponse> {
    let mut events = events.peekable();
    std::iter::from_fn(move || {
        let mut fitting = vec![events.next()?];
        let mut bytes = fitting[0].encoded_len();
        while let Some(event) = events.next_if(|next| {
            bytes += field::encoded_len(EVENTS_FIELD, next);
            bytes <= MAX_REQUEST_BYTES
        }) {
            fitting.push(event);
        }
        Some(WatchResponse { events: fitting, fragment: events.peek().is_some(), ..head.clone() })
    })
}
