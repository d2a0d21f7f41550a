//! Where the manifests come from: a file, a folder, a pipe or the examples.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

const FILE_BYTES_MAX: u64 = 8 << 20;
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
const EXAMPLES: [(&str, &[u8]); 4] = [
    ("paxos-store.yaml", include_bytes!("../../../deploy/examples/paxos-store.yaml")),
    ("bft-cluster.yaml", include_bytes!("../../../deploy/examples/bft-cluster.yaml")),
    (
        "reservation-service.yaml",
        include_bytes!("../../../deploy/examples/reservation-service.yaml"),
    ),
    (
        "failure-detector-mesh.yaml",
        include_bytes!("../../../deploy/examples/failure-detector-mesh.yaml"),
    ),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ManifestFile {
    pub name: String,
    pub bytes: Vec<u8>,
}

pub enum Source {
    /// A file or folder, read afresh each time.
    Followed(PathBuf),
    /// What can be read only once, or never changes.
    Fixed(Vec<ManifestFile>),
}

impl Source {
    pub fn open(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path else {
            let example = |(name, bytes): (&str, &[u8])| ManifestFile {
                name: format!("the example {name}"),
                bytes: bytes.to_vec(),
            };
            return Ok(Self::Fixed(EXAMPLES.map(example).into()));
        };
        Ok(if path == Path::new("-") {
            Self::Fixed(vec![read_all("standard input".into(), io::stdin())?])
        } else if path.is_file() || path.is_dir() {
            Self::Followed(path.into())
        } else {
            Self::Fixed(vec![read_file(path)?])
        })
    }

    pub fn read(&self) -> Result<Vec<ManifestFile>> {
        match self {
            Self::Fixed(files) => Ok(files.clone()),
            Self::Followed(path) if path.is_dir() => {
                let paths = list(path).with_context(|| format!("reading {}", path.display()))?;
                paths.iter().map(|path| read_file(path)).collect()
            }
            Self::Followed(path) => Ok(vec![read_file(path)?]),
        }
    }
}

/// Hidden files are left out, since editors and macOS put their own beside the real ones.
fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        let is_manifest = path.extension().is_some_and(|it| EXTENSIONS.iter().any(|e| it == *e));
        if is_manifest && !is_hidden && !path.is_dir() {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}

fn read_file(path: &Path) -> Result<ManifestFile> {
    let name = path.display().to_string();
    let file = File::open(path).with_context(|| format!("reading {name}"))?;
    read_all(name, file)
}

fn read_all(name: String, input: impl Read) -> Result<ManifestFile> {
    let mut bytes = Vec::new();
    let read = input.take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes);
    let length = read.with_context(|| format!("reading {name}"))?;
    ensure!(length as u64 <= FILE_BYTES_MAX, "{name} is over {} MiB", FILE_BYTES_MAX >> 20);
    Ok(ManifestFile { name, bytes })
}
