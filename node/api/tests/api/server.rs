//! A client port on loopback, with one store and no replication behind it.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use quorate_api::{Backend, Cluster, Consistency, KvApi, Origin, Roster, Unavailable};
use quorate_services::StateMachine;
use quorate_services::kv::{Feed, Question, Reply, Store};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub struct Server {
    pub address: SocketAddr,
    pub store: Mutex<Store>,
    /// Fails every call. `NotServing` also takes the leader away.
    pub outage: Mutex<Option<Unavailable>>,
    /// Calls wait while this is true.
    pub held: watch::Sender<bool>,
    /// Each call that reached the backend: the consistency of a read, or `None` for a command.
    pub calls: watch::Sender<Vec<Option<Consistency>>>,
    feed: watch::Sender<Option<Arc<Feed>>>,
    pub shutdown: CancellationToken,
}

impl Server {
    pub async fn start() -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Arc::new(Self {
            address: listener.local_addr().unwrap(),
            store: Mutex::default(),
            outage: Mutex::default(),
            held: watch::Sender::default(),
            calls: watch::Sender::default(),
            feed: watch::Sender::new(Some(Store::default().feed().into())),
            shutdown: CancellationToken::new(),
        });
        let (api, shutdown) = (Arc::new(KvApi::new(server.clone())), server.shutdown.clone());
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                stream.set_nodelay(true).unwrap();
                let (api, shutdown) = (api.clone(), shutdown.clone());
                tokio::spawn(async move {
                    api.serve_connection(stream, Default::default(), shutdown).await
                });
            }
        });
        server
    }

    /// As one batch, between two feeds.
    pub fn apply_all(&self, commands: impl IntoIterator<Item = Bytes>) -> Vec<Reply> {
        let mut store = self.store.lock().unwrap();
        let replies = commands.into_iter().map(|command| store.apply(&command).unwrap()).collect();
        self.feed.send_replace(Some(store.feed().into()));
        replies
    }

    async fn admit(&self, call: Option<Consistency>) -> Result<(), Unavailable> {
        self.calls.send_modify(|calls| calls.push(call));
        self.held.subscribe().wait_for(|held| !held).await.unwrap();
        self.outage.lock().unwrap().map_or(Ok(()), Err)
    }
}

impl Backend<Store> for Server {
    async fn submit(&self, command: Bytes) -> Result<Reply, Unavailable> {
        self.admit(None).await?;
        Ok(self.apply_all([command]).remove(0))
    }

    async fn read(&self, query: Question, consistency: Consistency) -> Result<Reply, Unavailable> {
        self.admit(Some(consistency)).await?;
        Ok(self.store.lock().unwrap().read(&query).unwrap())
    }

    fn origin(&self) -> Origin {
        let has_leader = *self.outage.lock().unwrap() != Some(Unavailable::NotServing);
        Origin { cluster_id: 11, member_id: 22, term: 33, has_leader }
    }

    fn subscribe(&self) -> watch::Receiver<Option<Arc<Feed>>> {
        self.feed.subscribe()
    }
}

/// The end-to-end tests cover what needs members.
impl Cluster for Server {
    async fn roster(&self) -> Result<Roster, Unavailable> {
        Ok(Roster { members: vec![], leader: None, applied: 0 })
    }

    async fn nominate(&self, _: u64) {}

    async fn metrics(&self) -> Vec<u8> {
        vec![]
    }
}
