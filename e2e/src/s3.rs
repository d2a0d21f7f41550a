//! SeaweedFS on loopback, as S3 with static keys.

use std::fs::{self, File};
use std::net::SocketAddr;

use anyhow::{Result, ensure};
use bytes::Bytes;
use http::{Request, header};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::TcpStream;
use tokio::process::Child;

use crate::etcd::free_addresses;
use crate::http1::Http1;
use crate::tools::{scratch_folder, tool};
use crate::wait::until;

pub const KEYS: [(&str, &str); 2] =
    [("AWS_ACCESS_KEY_ID", "tester"), ("AWS_SECRET_ACCESS_KEY", "not-a-secret")];
const PORT_FLAGS: [&str; 8] = [
    "s3.port",
    "filer.port",
    "master.port",
    "volume.port",
    "s3.port.grpc",
    "filer.port.grpc",
    "master.port.grpc",
    "volume.port.grpc",
];

/// It has the bucket `backups`, and ends when it is dropped.
pub struct S3 {
    endpoint: SocketAddr,
    /// The way to the same objects that needs no keys.
    filer: SocketAddr,
    _process: Child,
    _folder: TempDir,
}

impl S3 {
    pub async fn start() -> Result<Self> {
        let (folder, addresses) = (scratch_folder()?, free_addresses(PORT_FLAGS.len())?);
        let credentials = json!([{"accessKey": KEYS[0].1, "secretKey": KEYS[1].1}]);
        let identity = json!({"name": "tester", "credentials": credentials, "actions": ["Admin"]});
        fs::write(folder.path().join("s3.json"), json!({"identities": [identity]}).to_string())?;
        let process = tool("weed")?
            .current_dir(&folder)
            .args([
                "server",
                "-dir=.",
                "-ip=127.0.0.1",
                "-ip.bind=127.0.0.1",
                "-master.telemetry=false",
            ])
            .args([
                "-s3",
                "-s3.config=s3.json",
                "-s3.port.iceberg=0",
                "-master.volumeSizeLimitMB=64",
            ])
            .args(["-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"])
            .args(
                PORT_FLAGS
                    .iter()
                    .zip(&addresses)
                    .map(|(flag, it)| format!("-{flag}={}", it.port())),
            )
            .stdout(File::create(folder.path().join("out"))?)
            .stderr(File::create(folder.path().join("log"))?)
            .spawn()?;
        let s3 = Self {
            endpoint: addresses[0],
            filer: addresses[1],
            _process: process,
            _folder: folder,
        };
        until("SeaweedFS", async || {
            TcpStream::connect(s3.endpoint).await?;
            s3.put("probe", vec![0; 4096].into()).await
        })
        .await?;
        Ok(s3)
    }

    /// For a spec, whose Secret `s3` should have the [`KEYS`].
    pub fn location(&self, prefix: &str) -> Value {
        let endpoint = format!("http://{}", self.endpoint);
        json!({"endpoint": endpoint, "bucket": "backups", "prefix": prefix, "credentialsSecret": "s3"})
    }

    pub async fn list(&self, folder: &str) -> Result<Vec<String>> {
        let listing: Value = serde_json::from_slice(&self.get(&format!("{folder}/")).await?)?;
        let paths = listing["Entries"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|it| it["FullPath"].as_str());
        Ok(paths.map(|path| path.trim_start_matches("/buckets/backups/").into()).collect())
    }

    pub async fn get(&self, key: &str) -> Result<Bytes> {
        self.call("GET", key, Bytes::new()).await
    }

    pub async fn put(&self, key: &str, contents: Bytes) -> Result<()> {
        self.call("PUT", key, contents).await.map(drop)
    }

    async fn call(&self, method: &str, key: &str, body: Bytes) -> Result<Bytes> {
        let head = Request::builder().method(method).uri(format!("/buckets/backups/{key}"));
        let mut filer = Http1::over(TcpStream::connect(self.filer).await?).await?;
        let response = filer.send(head.header(header::ACCEPT, "application/json"), body).await?;
        ensure!(response.status().is_success(), "{response:?}");
        Ok(response.into_body())
    }
}
