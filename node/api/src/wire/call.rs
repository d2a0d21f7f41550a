//! The shapes that a call can have: one message or many, each way.

use futures::Stream;
use hyper::body::Incoming;
use tonic::Status;

use super::{Answer, Arriving, Inbound, MAX_INLINE_BYTES, Outgoing, Streamed, Wire, grpc};
use crate::KvBackend;
use crate::session::Session;

pub(crate) struct Call<B> {
    pub session: Session<B>,
    pub wire: Wire,
    pub body: Incoming,
}

/// A request whose reply can be as large as the store.
pub(crate) trait Bulky: Arriving + Clone {
    fn changes_nothing(&self) -> bool;

    /// Refuses a message that would take far more memory once it is decoded.
    fn check_encoded(_: Wire, _message: &[u8]) -> Result<(), Status> {
        Ok(())
    }
}

impl<B: KvBackend> Call<B> {
    pub async fn unary<In: Arriving, Out: Outgoing, E: Into<Status>, F>(
        self,
        method: impl FnOnce(Session<B>, In) -> F,
    ) -> Answer
    where
        F: Future<Output = Result<Out, E>>,
    {
        let request = self.wire.read_one(self.body).await?;
        let reply = method(self.session, request).await.map_err(E::into)?;
        self.wire.respond(reply, None).await
    }

    /// A reply for which there is no memory is dropped, and made again when there is.
    pub async fn bulky<In: Bulky, Out: Outgoing, E: Into<Status>, F>(
        self,
        method: impl Fn(Session<B>, In) -> F,
    ) -> Answer
    where
        F: Future<Output = Result<Out, E>>,
    {
        let Self { session, wire, body } = self;
        let bytes = wire.read_whole(body).await?;
        let prefix = if wire == Wire::Grpc { grpc::PREFIX_BYTES } else { 0 };
        In::check_encoded(wire, bytes.get(prefix..).unwrap_or_default())?;
        let request: In = wire.decode(bytes)?;
        let again = request.changes_nothing().then(|| request.clone());
        let reply = method(session.clone(), request).await.map_err(E::into)?;
        let Some(again) = again.filter(|_| reply.encoded_len() > MAX_INLINE_BYTES) else {
            return wire.respond(reply, None).await;
        };
        let (budget, bytes) = (&session.shared().budget, reply.memory_to_send(wire));
        if let Some(room) = budget.try_take(bytes) {
            return wire.respond(reply, Some(room)).await;
        }
        drop(reply);
        let room = budget.take(bytes).await?;
        let reply = method(session, again).await.map_err(E::into)?;
        wire.respond(reply, Some(room)).await
    }

    pub async fn download<In: Arriving, Out: Streamed, S, F>(
        self,
        method: impl FnOnce(Session<B>, In) -> F,
    ) -> Answer
    where
        F: Future<Output = Result<S, Status>>,
        S: Stream<Item = Result<Out, Status>> + Send + 'static,
    {
        let request = self.wire.read_one(self.body).await?;
        let messages = method(self.session.clone(), request).await?;
        Ok(self.wire.respond_with_each(&self.session, messages))
    }

    pub async fn duplex<In: Arriving, Out: Streamed, S, F>(
        self,
        method: impl FnOnce(Session<B>, Inbound<In>) -> F,
    ) -> Answer
    where
        F: Future<Output = Result<S, Status>>,
        S: Stream<Item = Result<Out, Status>> + Send + 'static,
    {
        let messages = method(self.session.clone(), self.wire.read_each(self.body)).await?;
        Ok(self.wire.respond_with_each(&self.session, messages))
    }
}
