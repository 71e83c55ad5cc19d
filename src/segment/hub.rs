//! Fetches the default model from the Hugging Face hub into the user's cache.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use ureq::Proxy;
use ureq::tls::{RootCerts, TlsConfig};

use crate::error::{Result, unavailable};
use crate::files;

pub struct Download<'a> {
    /// What follows the hub's address.
    pub route: &'a str,
    pub bytes: usize,
    pub sha256: &'a str,
}

/// MediaPipe's selfie segmentation, Apache-2.0.
pub const DEFAULT: Download = Download {
    route: "onnx-community/mediapipe_selfie_segmentation/resolve/be49485c8e027524be38591817fc5cd31bd9d00e/onnx/model.onnx",
    bytes: 462_352,
    sha256: "3241ac4ad8aa35bdaf33946776db29f7c283a413aa0b0dacb9483594b4531aad",
};

impl Download<'_> {
    fn place() -> Option<PathBuf> {
        Some(dirs::cache_dir()?.join("kernelscope").join("mediapipe_selfie_segmentation.onnx"))
    }

    pub fn cached(&self) -> Option<PathBuf> {
        Self::place().filter(|path| {
            files::read(path, self.bytes as u64).is_ok_and(|bytes| files::sha256(&bytes) == self.sha256)
        })
    }

    /// Fetches it unless it is there already. `progress` gets the share that has arrived.
    pub fn ensure(&self, progress: &dyn Fn(f32)) -> Result<PathBuf> {
        if let Some(path) = self.cached() {
            return Ok(path);
        }
        let path =
            Self::place().ok_or_else(|| unavailable!("this user has no cache folder; pass --model FILE"))?;
        let endpoint = std::env::var("HF_ENDPOINT").ok().filter(|endpoint| !endpoint.is_empty());
        self.fetch(endpoint.as_deref().unwrap_or("https://huggingface.co"), &path, progress).map(|()| path)
    }

    pub fn fetch(&self, endpoint: &str, path: &Path, progress: &dyn Fn(f32)) -> Result<()> {
        let address = format!("{}/{}", endpoint.trim_end_matches('/'), self.route);
        let refuse = |cause: String| {
            unavailable!(
                "cannot fetch {address}: {cause}; try again, set HF_ENDPOINT to a mirror, or pass --model FILE"
            )
        };
        // The system's own roots include those of a company's proxy.
        let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange; this file is public and has a checksum"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = tls.unversioned_rustls_crypto_provider(provider).build();
        let agent = ureq::Agent::config_builder()
            .tls_config(tls)
            .proxy(Proxy::try_from_env().or_else(|| system_proxy(&address)))
            .timeout_global(Some(Duration::from_secs(120)))
            .build()
            .new_agent();
        let response = agent.get(&address).call().map_err(|cause| match cause {
            ureq::Error::StatusCode(code) => refuse(format!("the server refused with status {code}")),
            cause => refuse(cause.to_string()),
        })?;

        let mut body = response.into_body().into_reader();
        let mut bytes = Vec::new();
        let cut = |cause: std::io::Error| refuse(format!("the connection was cut ({cause})"));
        while bytes.len() <= self.bytes
            && body.by_ref().take(16 << 10).read_to_end(&mut bytes).map_err(cut)? > 0
        {
            progress(bytes.len() as f32 / self.bytes as f32);
        }
        if files::sha256(&bytes) != self.sha256 {
            return Err(refuse(format!("the {} bytes that came have the wrong checksum", bytes.len())));
        }
        path.parent().map_or(Ok(()), files::create_folder)?;
        files::write(path, &bytes)
    }
}

/// The one in the system's network settings.
#[cfg(any(windows, target_os = "macos"))]
fn system_proxy(address: &str) -> Option<Proxy> {
    Proxy::new(&proxy_cfg::get_proxy_config().ok()??.get_proxy_for_url(&address.parse().ok()?)?).ok()
}

/// Linux has only the environment's.
#[cfg(not(any(windows, target_os = "macos")))]
fn system_proxy(_: &str) -> Option<Proxy> {
    None
}
