//! Fetches debug files by build id from the servers of `DEBUGINFOD_URLS`, and from no others.
//! It shares its cache and its variables with gdb and elfutils.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs};

use parking_lot::Mutex;
use ureq::tls::{RootCerts, TlsConfig};

use super::binary::hex;
use super::elf::Elf;
use crate::launch::cache_home;

/// Seconds that a server gets to begin its answer, as in elfutils, and to finish it.
const DEFAULT_TIMEOUT: u64 = 90;
const DEFAULT_MAX_TIME: u64 = 1800;

pub(super) struct Debuginfod {
    urls: Vec<String>,
    /// The servers that did not answer, with the cause. They are not asked again.
    failed: Mutex<Vec<(String, String)>>,
}

impl Debuginfod {
    pub(super) fn from_environment() -> Self {
        let urls = env::var("DEBUGINFOD_URLS").unwrap_or_default();
        let urls = urls.split_whitespace().filter(|word| !word.starts_with("ima:"));
        Self {
            urls: urls.map(|url| url.trim_end_matches('/').into()).collect(),
            failed: Mutex::default(),
        }
    }

    /// The same servers, as if none had answered.
    pub(super) fn unasked(self) -> Self {
        let failed = self.urls.iter().map(|url| (url.clone(), "it was not asked".into()));
        Self { failed: Vec::from_iter(failed).into(), ..self }
    }

    /// `Ok(None)` when no server has the file; an error when one of them could not say.
    pub(super) fn fetch(&self, build_id: &[u8]) -> Result<Option<Elf>, String> {
        if self.urls.is_empty() {
            return Ok(None);
        }
        let cache = env::var_os("DEBUGINFOD_CACHE_PATH").map(PathBuf::from);
        let cache = cache.or_else(|| Some(cache_home()?.join("debuginfod_client")));
        let cached = cache.map(|cache| cache.join(hex(build_id)).join("debuginfo"));
        if let Some(elf) =
            cached.as_deref().and_then(Elf::at).filter(|elf| elf.has_build_id(build_id))
        {
            return Ok(Some(elf));
        }
        for url in &self.urls {
            if self.failed.lock().iter().any(|(failed, _)| failed == url) {
                continue;
            }
            match download(url, build_id, cached.as_deref()) {
                Ok(None) => {}
                Ok(found) => return Ok(found),
                Err(error) => self.failed.lock().push((url.clone(), error.to_string())),
            }
        }
        // The address may hold a password, and a capture is passed around.
        self.failed.lock().first().map_or(Ok(None), |(_, cause)| {
            Err(format!("a server of DEBUGINFOD_URLS failed: {cause}"))
        })
    }
}

fn download(server: &str, build_id: &[u8], cached: Option<&Path>) -> io::Result<Option<Elf>> {
    let Some(mut content) = request(&format!("{server}/buildid/{}/debuginfo", hex(build_id)))?
    else {
        return Ok(None);
    };
    let folder = cached.and_then(Path::parent).filter(|folder| fs::create_dir_all(folder).is_ok());
    let in_cache = folder.and_then(|folder| tempfile::NamedTempFile::new_in(folder).ok());
    let mut draft = in_cache.map_or_else(tempfile::NamedTempFile::new, Ok)?;
    io::copy(&mut content, &mut draft)?;
    let elf = Elf::of(draft.reopen()?, cached.unwrap_or(draft.path()))
        .filter(|elf| elf.has_build_id(build_id));
    if let (Some(_), Some(cached)) = (&elf, cached) {
        // The file is open, so it serves this run even if it cannot be kept.
        let _ = draft.persist(cached);
    }
    Ok(elf)
}

fn request(url: &str) -> io::Result<Option<Box<dyn Read>>> {
    if let Some(path) = url.strip_prefix("file://") {
        return Ok(fs::File::open(path).ok().map(|file| Box::new(file) as _));
    }
    let seconds = |variable, default| {
        let seconds = env::var(variable)
            .ok()
            .and_then(|value| value.parse::<u32>().ok())
            .map_or(default, u64::from);
        (seconds > 0).then(|| Duration::from_secs(seconds))
    };
    #[allow(
        deprecated,
        reason = "it lacks post-quantum keys, but its successor takes minutes to build"
    )]
    let crypto = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(crypto);
    let patience = seconds("DEBUGINFOD_TIMEOUT", DEFAULT_TIMEOUT);
    let agent = ureq::Agent::config_builder()
        .tls_config(tls.build())
        .user_agent(concat!("dripline/", env!("CARGO_PKG_VERSION")))
        .timeout_connect(patience)
        .timeout_recv_response(patience)
        .timeout_global(seconds("DEBUGINFOD_MAXTIME", DEFAULT_MAX_TIME));
    match agent.build().new_agent().get(url).call() {
        Ok(response) => Ok(Some(Box::new(response.into_body().into_reader()))),
        Err(ureq::Error::StatusCode(404)) => Ok(None),
        Err(error) => Err(error.into_io()),
    }
}
