//! A scriptable HTTP server on the loopback interface.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;

use rustls::{ServerConfig, ServerConnection, StreamOwned};

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// How many came before it.
    pub number: usize,
    pub target: String,
    /// Where its `Range` header starts.
    pub offset: Option<usize>,
}

pub struct Server {
    pub url: String,
    log: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    /// Sends the raw bytes that `answer` returns, and closes the connection.
    pub fn new(answer: impl Fn(&Request) -> Vec<u8> + Send + Sync + 'static) -> Self {
        Self::with_tls(None, answer)
    }

    /// Serves `body` correctly at every path.
    pub fn of(body: &[u8]) -> Self {
        let body = body.to_vec();
        Self::new(move |request| file(request, &body))
    }

    pub fn with_tls(
        tls: Option<Arc<ServerConfig>>,
        answer: impl Fn(&Request) -> Vec<u8> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let scheme = if tls.is_some() { "https" } else { "http" };
        let url = format!("{scheme}://{}", listener.local_addr().unwrap());
        let log = Arc::new(Mutex::new(Vec::new()));
        let requests = log.clone();
        let handle = Arc::new(move |mut request: Request| {
            let mut requests = requests.lock().unwrap();
            request.number = requests.len();
            requests.push(request.clone());
            drop(requests);
            answer(&request)
        });
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (tls, handle) = (tls.clone(), handle.clone());
                thread::spawn(
                    move || match tls.map(|tls| ServerConnection::new(tls).unwrap()) {
                        Some(session) => exchange(StreamOwned::new(session, stream), &*handle),
                        None => exchange(stream, &*handle),
                    },
                );
            }
        });
        Self { url, log }
    }

    pub fn targets(&self) -> Vec<String> {
        self.log
            .lock()
            .unwrap()
            .iter()
            .map(|request| request.target.clone())
            .collect()
    }

    pub fn offsets(&self) -> Vec<Option<usize>> {
        self.log
            .lock()
            .unwrap()
            .iter()
            .map(|request| request.offset)
            .collect()
    }
}

fn exchange(mut stream: impl Read + Write, handle: &dyn Fn(Request) -> Vec<u8>) -> io::Result<()> {
    let mut request = Request::default();
    for line in BufReader::new(&mut stream).lines() {
        let line = line?;
        match line.split_once(' ') {
            Some(("GET", rest)) => request.target = rest.trim_end_matches(" HTTP/1.1").into(),
            Some(("range:", range)) => {
                request.offset = range.trim_matches(|c: char| !c.is_numeric()).parse().ok()
            }
            Some(_) => {}
            None => break,
        }
    }
    stream.write_all(&handle(request))?;
    stream.flush()
}

/// `head` is the status, and any further header lines.
pub fn response(head: &str, body: &[u8]) -> Vec<u8> {
    let head = format!(
        "HTTP/1.1 {head}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    [head.as_bytes(), body].concat()
}

/// The right answer to a request for `body`, whole or from an offset.
pub fn file(request: &Request, body: &[u8]) -> Vec<u8> {
    let Some(offset) = request.offset else {
        return response("200 OK", body);
    };
    let range = format!(
        "Content-Range: bytes {offset}-{}/{}",
        body.len() - 1,
        body.len()
    );
    response(&format!("206 Partial Content\r\n{range}"), &body[offset..])
}

/// Like [`file`], but the connection closes after at most `sent` bytes of the body.
pub fn cut(request: &Request, body: &[u8], sent: usize) -> Vec<u8> {
    let mut answer = file(request, body);
    let due = body.len() - request.offset.unwrap_or(0);
    answer.truncate(answer.len() - due.saturating_sub(sent));
    answer
}
