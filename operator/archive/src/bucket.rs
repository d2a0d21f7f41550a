//! One place in a bucket. A backup is the object `RESOURCE/TIME-CLUSTER.backup` under its prefix.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::Bytes;
use chrono::DateTime;
use futures::{Stream, TryStreamExt};
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{
    Certificate, ClientOptions, ObjectStore, ObjectStoreExt, RetryConfig, WriteMultipart,
};
use quorate_admin::Download;
use quorate_admin::backup::{Verified, Verifier};
use quorate_manager::Location;

const SUFFIX: &str = ".backup";
/// For each request, and each part of an answer. A whole backup may take any time.
const STALL_DEADLINE: Duration = Duration::from_secs(120);
const RETRIES_MAX: usize = 3;

pub struct Bucket {
    store: PrefixStore<AmazonS3>,
    url: String,
}

pub struct Stored {
    pub name: String,
    pub verified: Verified,
}

impl Bucket {
    /// The keys are required. Without them the library would look for the host's own, which are not
    /// for a resource to use.
    pub fn open(location: &Location, secret: &BTreeMap<String, String>) -> Result<Self> {
        let _ = quorate_admin::tls::provider().as_ref().clone().install_default();
        let entry = |key: &str| secret.get(key).map(|it| it.trim()).filter(|it| !it.is_empty());
        let key = |key| {
            let text = entry(key).with_context(|| format!("its Secret has no entry {key}"))?;
            ensure!(
                text.bytes().all(|it| it.is_ascii_graphic()),
                "{key} has spaces or is not ASCII"
            );
            Ok(text)
        };
        // The image has no certificates of its own.
        let mut roots = match entry("ca.crt") {
            Some(pem) => Certificate::from_pem_bundle(pem.as_bytes()).context("reading ca.crt")?,
            None => Vec::new(),
        };
        let public = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter();
        roots.extend(public.filter_map(|root| Certificate::from_der(root).ok()));
        let options = ClientOptions::new()
            .with_allow_http(true)
            .with_no_system_certificates(true)
            .with_timeout_disabled()
            .with_read_timeout(STALL_DEADLINE);
        let mut builder = AmazonS3Builder::new()
            .with_client_options(
                roots.into_iter().fold(options, ClientOptions::with_root_certificate),
            )
            .with_retry(RetryConfig { max_retries: RETRIES_MAX, ..RetryConfig::default() })
            .with_region(&location.region)
            .with_bucket_name(&location.bucket)
            .with_access_key_id(key("AWS_ACCESS_KEY_ID")?)
            .with_secret_access_key(key("AWS_SECRET_ACCESS_KEY")?);
        if entry("AWS_SESSION_TOKEN").is_some() {
            builder = builder.with_token(key("AWS_SESSION_TOKEN")?);
        }
        if let Some(endpoint) = &location.endpoint {
            let is_readable = endpoint.parse::<reqwest::Url>();
            is_readable.with_context(|| format!("reading the endpoint {endpoint}"))?;
            builder = builder.with_endpoint(endpoint.trim_end_matches('/'));
        }
        let store = PrefixStore::new(builder.build()?, Path::parse(&location.prefix)?);
        Ok(Self { store, url: location.url() })
    }

    pub fn url_of(&self, name: &str) -> String {
        format!("{}{name}", self.url)
    }

    /// No object appears unless the backup is whole, and it is read back before it counts.
    pub async fn store(
        &self,
        (resource, cluster_id): (&str, &str),
        time: i64,
        mut download: Download,
    ) -> Result<Stored> {
        let time = DateTime::from_timestamp(time, 0).unwrap_or_default().format("%Y%m%dT%H%M%SZ");
        let name = format!("{resource}/{time}-{cluster_id}{SUFFIX}");
        let mut upload = WriteMultipart::new(self.store.put_multipart(&Path::parse(&name)?).await?);
        let copying = async {
            while let Some(part) = download.next().await? {
                upload.wait_for_capacity(1).await?;
                upload.put(part);
            }
            download.finish().map_err(|error| anyhow!("what the member sent {error}"))
        };
        let verified = match copying.await {
            Ok(verified) => upload.finish().await.map(|_| verified)?,
            Err(error) => {
                let _ = upload.abort().await;
                return Err(error);
            }
        };
        // Left there, each failed attempt would count as a backup, and push a good one out.
        if let Err(error) = self.read_back(&name, verified).await {
            let _ = self.store.delete(&Path::parse(&name)?).await;
            return Err(error.context(format!("reading back {}", self.url_of(&name))));
        }
        Ok(Stored { name, verified })
    }

    async fn read_back(&self, name: &str, written: Verified) -> Result<()> {
        let add = async |mut verifier: Verifier, part: Bytes| {
            verifier.update(&part);
            Ok(verifier)
        };
        let found = self.fetch(name).await?.try_fold(Verifier::default(), add).await?;
        ensure!(found.finish().ok() == Some(written), "it is not as it was written");
        Ok(())
    }

    pub async fn fetch(&self, name: &str) -> Result<impl Stream<Item = io::Result<Bytes>> + use<>> {
        match self.store.get(&Path::parse(name)?).await {
            Err(object_store::Error::NotFound { .. }) => {
                bail!("{} does not exist", self.url_of(name))
            }
            found => Ok(found?.into_stream().map_err(io::Error::other)),
        }
    }

    /// `wanted` is a backup's name, or a resource's for its newest.
    pub async fn resolve(&self, wanted: &str) -> Result<String> {
        let wanted = wanted.trim_matches('/');
        if wanted.contains(['/', '.']) {
            return Ok(wanted.into());
        }
        let (mut backups, url) = (self.list(wanted).await?, self.url_of(wanted));
        let clusters =
            BTreeSet::from_iter(backups.iter().filter_map(|name| cluster_of(name))).len();
        let newest = backups.pop().with_context(|| format!("{url} holds no backup"))?;
        // The newest could be that of a namesake, or of an empty successor.
        ensure!(
            clusters == 1,
            "{url} holds backups of {clusters} clusters; name one, such as {newest}"
        );
        Ok(newest)
    }

    /// Leaves alone those of any other cluster, such as an earlier one of the same name.
    pub async fn prune(&self, (resource, cluster_id): (&str, &str), keep: usize) -> Result<()> {
        let backups = self.list(resource).await?;
        let ours = backups.iter().filter(|name| cluster_of(name) == Some(cluster_id));
        for name in ours.rev().skip(keep) {
            self.store.delete(&Path::parse(name)?).await?;
        }
        Ok(())
    }

    /// Oldest first.
    async fn list(&self, resource: &str) -> Result<Vec<String>> {
        let listing = self.store.list_with_delimiter(Some(&Path::parse(resource)?)).await?;
        let names = listing.objects.into_iter().map(|object| object.location.to_string());
        Ok(BTreeSet::from_iter(names.filter(|name| cluster_of(name).is_some()))
            .into_iter()
            .collect())
    }
}

fn cluster_of(name: &str) -> Option<&str> {
    Some(name.strip_suffix(SUFFIX)?.rsplit_once("Z-")?.1)
}
