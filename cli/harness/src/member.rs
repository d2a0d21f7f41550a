//! A resource's members as endpoints, wherever it runs and however its clients are secured.

use quorate_access::{AccessError, Alpn, Target};

use crate::client::{Client, ClientError, Endpoint};

#[derive(Clone)]
pub struct MemberEndpoint {
    pub target: Target,
    pub member: String,
}

/// Any member that is ready, as behind the resource's Service.
#[derive(Clone)]
pub struct ServiceEndpoint(pub Target);

impl MemberEndpoint {
    /// One for each member that serves clients.
    pub async fn all(target: &Target) -> Result<Vec<Self>, AccessError> {
        let serving = target.members().await?.into_iter().filter(|it| it.endpoint.is_some());
        Ok(serving.map(|it| Self { target: target.clone(), member: it.name }).collect())
    }
}

impl Endpoint for MemberEndpoint {
    fn name(&self) -> String {
        self.member.clone()
    }

    async fn connect(&self) -> Result<Client, ClientError> {
        let stream = self.target.connect(&self.member, Alpn::Http2).await;
        Client::over(stream.map_err(|error| ClientError::Connect(error.into()))?).await
    }
}

impl Endpoint for ServiceEndpoint {
    fn name(&self) -> String {
        self.0.name().into()
    }

    async fn connect(&self) -> Result<Client, ClientError> {
        let members = MemberEndpoint::all(&self.0).await;
        let mut members = members.map_err(|error| ClientError::Connect(error.into()))?;
        fastrand::shuffle(&mut members);
        for endpoint in members {
            if self.0.is_ready(&endpoint.member).await
                && let Ok(client) = endpoint.connect().await
            {
                return Ok(client);
            }
        }
        Err(ClientError::Connect("no member is ready".into()))
    }
}
