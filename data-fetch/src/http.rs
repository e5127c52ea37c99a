//! One attempt to complete a file over HTTP.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::Arc;
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::blocking::{Client, Response};
use reqwest::header::{CONTENT_RANGE, RANGE};
use rustls_platform_verifier::BuilderVerifierExt;

/// Why an attempt failed.
pub(crate) enum Failure {
    /// Trying this address again may help.
    Passing(String),
    /// It will not.
    Lasting(String),
    /// The file could not be written, which no other address would cure.
    Disk(io::Error),
}

impl From<io::Error> for Failure {
    fn from(cause: io::Error) -> Self {
        Self::Disk(cause)
    }
}

/// A client that follows redirects, and uses the system's proxies and certificate authorities.
pub(crate) fn client(timeout: Duration) -> Result<Client, Box<dyn std::error::Error>> {
    #[allow(
        deprecated,
        reason = "it lacks post-quantum key exchange; these files are public"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = rustls::ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_platform_verifier()?
        .with_no_client_auth();
    let client = Client::builder()
        .tls_backend_preconfigured(tls)
        .user_agent(concat!("data-fetch/", env!("CARGO_PKG_VERSION")))
        // Another crate in the build may turn decoding on, which would change an archive's hash.
        .no_gzip()
        // On a blocking client this limits each read, not the whole transfer.
        .timeout(timeout);
    Ok(client.build()?)
}

/// Appends to `file` until it has `total` bytes, calling `progress` with its length.
pub(crate) fn complete(
    client: &Client,
    url: &str,
    mut file: &File,
    total: u64,
    progress: impl Fn(u64),
) -> Result<(), Failure> {
    let (response, mut done) = request(client, url, file.metadata()?.len(), total)?;
    file.set_len(done)?;
    file.seek(SeekFrom::Start(done))?;
    progress(done);
    let mut body = response.take(total - done);
    let mut buffer = vec![0; 1 << 16];
    while done < total {
        let short = |why: &str| {
            Failure::Passing(format!(
                "the transfer stopped at {done} of {total} bytes: {why}"
            ))
        };
        let read = body
            .read(&mut buffer)
            .map_err(|cause| short(&root_cause(&cause)))?;
        if read == 0 {
            return Err(short("the server sent no more"));
        }
        file.write_all(&buffer[..read])?;
        done += read as u64;
        progress(done);
    }
    Ok(())
}

/// Asks for the bytes from `offset` on. Returns the response and the offset at which it starts.
fn request(
    client: &Client,
    url: &str,
    offset: u64,
    total: u64,
) -> Result<(Response, u64), Failure> {
    let mut request = client.get(url);
    if offset > 0 {
        request = request.header(RANGE, format!("bytes={offset}-"));
    }
    let response = request
        .send()
        .map_err(|cause| Failure::Passing(root_cause(&cause)))?;
    let status = response.status();
    let refusal = format!("the server answered {status}");
    let start = match status {
        StatusCode::OK => 0,
        StatusCode::PARTIAL_CONTENT if resumes_at(&response, offset) => offset,
        StatusCode::PARTIAL_CONTENT if offset > 0 => return self::request(client, url, 0, total),
        StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS => {
            return Err(Failure::Passing(refusal));
        }
        _ if status.is_server_error() => return Err(Failure::Passing(refusal)),
        _ => return Err(Failure::Lasting(refusal)),
    };
    // An error page sent with status 200 is caught here, before it can replace a partial file.
    match response
        .content_length()
        .map(|length| start.saturating_add(length))
    {
        Some(bytes) if bytes != total => Err(Failure::Lasting(format!(
            "the server's file has {bytes} bytes, expected {total}"
        ))),
        _ => Ok((response, start)),
    }
}

fn resumes_at(response: &Response, offset: u64) -> bool {
    let range = response.headers().get(CONTENT_RANGE);
    range.is_some_and(|range| {
        range
            .as_bytes()
            .starts_with(format!("bytes {offset}-").as_bytes())
    })
}

/// The outer errors only say that a request failed.
fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
